"""Sources that can be asked for a range of time: a module for each, and what they share."""
