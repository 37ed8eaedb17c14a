"""The arena's proposer as a command: reads ./evidence, edits ./harness/AGENTS.md.

usage: propose.py PORT
"""

import json
import socket
import sys
from pathlib import Path

target = Path("harness/AGENTS.md")
evidence = "\n".join(p.read_text() for p in sorted(Path("evidence").rglob("*")) if p.is_file())
body = json.dumps({"harness": target.read_text(), "evidence": evidence}).encode()

# This starts once for each proposal, and importing urllib would take longer than all the rest.
with socket.socket() as server:
    server.connect(("127.0.0.1", int(sys.argv[1])))
    server.sendall(b"POST /propose HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
    server.shutdown(socket.SHUT_WR)
    _, _, reply = server.makefile("rb").read().partition(b"\r\n\r\n")
target.write_text(json.loads(reply)["harness"])
