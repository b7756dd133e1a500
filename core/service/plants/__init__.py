"""What every feature asks of a plant: its tags, classes, labels and running stretches."""
