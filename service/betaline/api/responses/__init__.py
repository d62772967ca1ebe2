"""From an answer or an error to the bytes of a response."""
