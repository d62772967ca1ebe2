"""Charts and self-contained pages, with their wording. Import what draws on first use: matplotlib is slow to load."""
