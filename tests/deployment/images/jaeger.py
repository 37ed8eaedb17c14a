"""Takes OTLP over HTTP on Jaeger's ports, and lists the services that have sent spans."""

import json
import re
import signal
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# In protobuf: the attribute's key, then a nested string after its length.
SERVICE_NAME = re.compile(rb"\x0a\x0cservice\.name\x12.\x0a(.)", re.DOTALL)
services: set[str] = set()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path != "/v1/traces":
            return self.send_error(404)
        for found in SERVICE_NAME.finditer(body):
            services.add(body[found.end() :][: ord(found[1])].decode())
        self.reply(b"")

    def do_GET(self) -> None:
        if self.path not in ("/status", "/api/v3/services"):
            return self.send_error(404)
        self.reply(json.dumps({"services": sorted(services)}).encode())

    def reply(self, body: bytes) -> None:
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    for port in (4318, 13133, 16686):
        server = ThreadingHTTPServer(("", port), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
    signal.pause()
