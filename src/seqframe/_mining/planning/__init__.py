"""Planning a search: its constraints, its thresholds and the part of the database that it needs."""
