"""Scores each plant's stream, and stores its samples and events."""
