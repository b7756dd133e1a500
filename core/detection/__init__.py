"""From samples to events: features, novelty gate, classifier, window and explanation."""
