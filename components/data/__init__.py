"""A plant's Data tab."""
