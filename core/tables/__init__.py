"""Reading the files that plant engineers bring."""
