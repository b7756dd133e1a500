"""Has it happened before? Finds the stretches of a history that look like a given one."""
