"""From taught rows to a model."""
