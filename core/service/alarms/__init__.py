"""Alarms, and the notifications that they send."""
