"""Training a plant's model, checking it before it goes live, and its versions."""
