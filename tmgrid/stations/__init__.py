"""Values at stations: points and water vapour from GNSS delays."""
