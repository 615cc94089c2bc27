"""Looking after a server: its users, audit trail, backups and archives, and deleting what must go."""
