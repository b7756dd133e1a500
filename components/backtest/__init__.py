"""A plant's Backtest tab."""
