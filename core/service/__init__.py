"""Runs the plants, and everything that people do to them."""
