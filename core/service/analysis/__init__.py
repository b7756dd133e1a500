"""Questions about stored or running data: backtests, control loops, shifts and experiments."""
