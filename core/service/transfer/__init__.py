"""Data on its way in and out: uploads, imports and plant archives."""
