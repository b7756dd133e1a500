"""Control-loop health: indices, stiction evidence and the diagnostic cascade."""
