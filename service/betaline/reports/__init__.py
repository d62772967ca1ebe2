"""Charts and self-contained HTML pages. Import on first use: matplotlib is slow to load."""
