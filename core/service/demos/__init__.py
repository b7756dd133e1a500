"""The guided tour, and the demo plants' first history and reset."""
