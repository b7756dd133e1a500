"""The Review page, and the page of one event."""
