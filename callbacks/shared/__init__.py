"""What every page stands on: roles, routing, polling and feedback."""
