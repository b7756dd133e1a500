"""What is known of a plant: its tags, classes and labels, and the models trained on them."""
