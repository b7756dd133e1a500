"""The papers' experiments, run as jobs."""
