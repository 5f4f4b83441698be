"""All SQL, written once for SQLite and Postgres."""
