"""A plant's Settings tab, and setting up its live source."""
