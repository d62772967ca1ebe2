"""One function a use case. Nothing here knows of HTTP."""
