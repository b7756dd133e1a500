"""From the evidence on rows to events and shifts, their names and their reasons."""
