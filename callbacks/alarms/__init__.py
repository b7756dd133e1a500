"""The alarm banner, and the Alarms and Notifications pages."""
