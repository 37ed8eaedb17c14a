"""Serves one world over HTTP and meters what a contestant spends."""

import json
import random
import threading
import time
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import Any

from arena.world import CASE, World

PROPOSAL_COST = 10  # in rollouts: a proposer reads many traces with a dearer model
PROPOSAL_TIME = 5  # in rollout latencies
SLOTS = 32  # requests that the provider serves at once


def text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


class Arena(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, world: World, latency: float) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.world, self.latency = world, latency
        self.rng = random.Random(world.seed + 1)
        self.lock, self.slots = threading.Lock(), threading.Semaphore(SLOTS)
        self.rollouts = self.proposals = 0
        self.first_call = self.last_call = 0.0
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        # `shutdown` waits for the next poll, by default half a second.
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    @property
    def cost(self) -> int:
        return self.rollouts + PROPOSAL_COST * self.proposals

    def call(self, path: str, request: dict[str, Any] | None) -> dict[str, Any]:
        """The reply to a request. One without a body asks what has been spent."""
        if request is None:
            return {"cost": self.cost}
        return {"/v1/chat/completions": self.chat, "/propose": self.propose}[path](request)

    def wait(self, latencies: float) -> None:
        self.first_call = self.first_call or time.monotonic()
        if self.latency:
            with self.slots:
                time.sleep(self.latency * latencies * random.lognormvariate(0, 0.8))
        self.last_call = time.monotonic()

    def chat(self, request: dict[str, Any]) -> dict[str, Any]:
        messages = request["messages"]
        harness = "\n".join(text_of(m) for m in messages if m["role"] in ("system", "developer"))
        case = CASE.findall("\n".join(text_of(m) for m in messages if m["role"] == "user"))[-1]
        with self.lock:
            self.rollouts += 1
            reply = self.world.rollout(harness, case, self.rng)
        self.wait(1)
        sent = sum(len(text_of(m)) for m in messages) // 4
        message = {"role": "assistant", "content": reply}
        return {
            "id": f"chatcmpl-{self.rollouts}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": request.get("model", "arena"),
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            "usage": {"prompt_tokens": sent, "completion_tokens": 16, "total_tokens": sent + 16},
        }

    def propose(self, request: dict[str, Any]) -> dict[str, Any]:
        with self.lock:
            self.proposals += 1
            harness = self.world.propose(request["harness"], request["evidence"], self.rng)
        self.wait(PROPOSAL_TIME)
        return {"harness": harness}


class Handler(StreamRequestHandler):
    """Just enough HTTP/1.1: `http.server` spends more on a request than the world does."""

    disable_nagle_algorithm = True
    server: Arena

    def handle(self) -> None:
        with suppress(ConnectionError):  # a contestant may give up its calls
            while request_line := self.rfile.readline():
                method, path, _ = request_line.decode().split()
                body = self.read_body()
                try:
                    request = json.loads(body) if method == "POST" else None
                    self.send("200 OK", self.server.call(path, request))
                except (LookupError, ValueError) as error:
                    message = f"not an arena request: {error!r}"
                    self.send("400 Bad Request", {"error": {"message": message}})

    def read_body(self) -> bytes:
        length = 0
        while header := self.rfile.readline().strip():
            name, _, value = header.partition(b":")
            if name.lower() == b"content-length":
                length = int(value)
        return self.rfile.read(length)

    def send(self, status: str, reply: dict[str, Any]) -> None:
        body = json.dumps(reply)
        headers = f"Content-Type: application/json\r\nContent-Length: {len(body)}"
        self.wfile.write(f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}".encode())
