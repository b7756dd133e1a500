"""Many plants at once: adding them from a table, and training and backtesting them in one action."""
