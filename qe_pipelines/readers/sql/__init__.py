"""Sources that run an SQL query: PostgreSQL, SQLite and Discourse's Data Explorer."""
