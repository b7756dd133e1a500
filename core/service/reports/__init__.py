"""What happened in a shift, or in any other period."""
