"""Where and when work runs, and the memory that it may hold."""
