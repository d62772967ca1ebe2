"""The server process: its connections, workers, logs and metrics."""
