"""The built-in labels. No class may take one of these names."""

NORMAL = "normal"
UNKNOWN = "unknown"
RECOVERING = "recovering"
BAD_DATA = "bad data"

RESERVED = (NORMAL, UNKNOWN, RECOVERING, BAD_DATA)
