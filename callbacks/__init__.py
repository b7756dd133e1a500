"""What the pages do: a module for each, with a `register`."""
