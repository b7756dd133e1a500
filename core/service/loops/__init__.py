"""The health of a plant's control loops."""
