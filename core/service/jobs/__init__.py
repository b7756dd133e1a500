"""The queue of jobs, and the worker processes that run them. Each job lies beside its feature."""
