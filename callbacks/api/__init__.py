"""The JSON API. Like a callback, an endpoint reads its input, calls into `core`, and formats."""
