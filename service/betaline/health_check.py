"""A container's health check: exit with 0 if the server beside it is ready. It loads little, and uses no proxy."""

import os
import sys
from http.client import HTTPConnection

_LOOPBACK_FOR = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


def main() -> None:
    host = os.environ.get("BETALINE_HOST", "")
    connection = HTTPConnection(_LOOPBACK_FOR.get(host, host), int(os.environ.get("BETALINE_PORT") or 8000), timeout=10)
    try:
        connection.request("GET", "/readyz")
        status = connection.getresponse().status
    except OSError as error:
        sys.exit(f"The server does not answer: {error}.")
    sys.exit(0 if status == 200 else f"The server answers {status}.")


if __name__ == "__main__":
    main()
