"""The server process: its connections and its workers."""
