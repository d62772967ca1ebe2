"""Arrays, compensated arithmetic, the thread pool and progress: nothing here knows of models."""
