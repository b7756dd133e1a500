"""Editing a plant, connecting it to a live source, and removing it."""
