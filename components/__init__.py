"""Data in, layout and figures out."""
