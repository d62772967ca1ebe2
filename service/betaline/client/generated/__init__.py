"""Written from the OpenAPI document by `make openapi`."""
