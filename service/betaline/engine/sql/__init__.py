"""Write SQL that PostgreSQL, SQLite and DuckDB all run, and on which they agree with numpy."""
