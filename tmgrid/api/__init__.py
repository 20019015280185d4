"""The functions that users call; `tmgrid` exports them."""
