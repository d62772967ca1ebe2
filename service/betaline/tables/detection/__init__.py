"""Find the table in a file: its dialect, its header, its data and its totals."""
