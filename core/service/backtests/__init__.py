"""What a model would have caught in a stored recording, and what it would miss."""
