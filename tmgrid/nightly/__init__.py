"""Plan what a recipe's products lack, and make it."""
