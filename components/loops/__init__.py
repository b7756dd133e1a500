"""The Loops page."""
