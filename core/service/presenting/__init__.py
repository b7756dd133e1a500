"""The guided tour, and the reset of the demo plants."""
