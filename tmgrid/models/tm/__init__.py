"""Models of Tm. A new one is a subclass of `Family` in a file here, and an entry in `families.py`."""
