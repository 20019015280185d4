"""Models of the monthly RMS error of the zenith total delay. `model.py` has the table of them."""
