"""Learners, their searches, metrics and model files. Knows nothing of plants."""
