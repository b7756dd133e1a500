"""The Reports page, and the reports themselves."""
