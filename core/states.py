"""The built-in labels. No class may take one of these names."""

NORMAL = "normal"
UNKNOWN = "unknown"
SHIFTED = "shifted"
RECOVERING = "recovering"
BAD_DATA = "bad data"

RESERVED = (NORMAL, UNKNOWN, SHIFTED, RECOVERING, BAD_DATA)
