"""Looking after the site: accounts, the audit log, backups and upkeep."""
