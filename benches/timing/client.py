"""Times HTTP requests."""

import json
import time
from statistics import median
from urllib.request import ProxyHandler, Request, build_opener

REQUESTS = 51


def seconds(url: str, body: object = None) -> float:
    """The median of several, each on a new connection. With a body, it is a POST."""
    data = None if body is None else json.dumps(body).encode()
    request = Request(url, data, {"Content-Type": "application/json"})
    opener = build_opener(ProxyHandler({}))

    def once() -> float:
        start = time.monotonic()
        with opener.open(request) as response:
            response.read()
        return time.monotonic() - start

    return median(once() for _ in range(REQUESTS))
