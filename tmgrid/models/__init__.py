"""Small models of Tm and of the accuracy of ZTD."""
