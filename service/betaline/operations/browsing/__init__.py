"""What the pages for browsers show."""
