"""Background jobs: a module for each kind, named after it, with a `run(task)`."""
