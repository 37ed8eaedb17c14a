"""A Chat Completions server that costs next to nothing, since it shares the measured cores."""

import asyncio
import json
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

from . import tickets

MODEL = "mock"
CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


@dataclass
class Mock:
    reply: Callable[[str], str]
    latency: float
    url: str = ""
    calls: int = 0
    # By `time.monotonic`. Set it to None to catch the next.
    first_call: float | None = None

    def complete(self, request: str) -> dict[str, object]:
        self.calls += 1
        self.first_call = self.first_call or time.monotonic()
        message = {"role": "assistant", "content": self.reply(request)}
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "model": MODEL,
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            "usage": {"prompt_tokens": 40, "completion_tokens": 4, "total_tokens": 44},
        }

    def wait_for_calls(self, calls: int, is_alive: Callable[[], bool]) -> float:
        """Returns the time at which there were so many."""
        while self.calls < calls and is_alive():
            time.sleep(0.01)
        return time.monotonic()


class Connection(asyncio.Protocol):
    def __init__(self, mock: Mock) -> None:
        self.mock, self.unread = mock, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self.unread += data
        head, has_ended, body = self.unread.partition(b"\r\n\r\n")
        length = CONTENT_LENGTH.search(head)
        if not has_ended or (length and len(body) < int(length[1])):
            return
        self.unread = b""
        if head.startswith(b"GET"):
            self.send({"data": [{"id": MODEL}]})
        elif self.mock.latency:
            completion = self.mock.complete(body.decode())
            asyncio.get_running_loop().call_later(self.mock.latency, self.send, completion)
        else:
            self.send(self.mock.complete(body.decode()))

    def send(self, reply: object) -> None:
        body = json.dumps(reply).encode()
        head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
        self.transport.write(head % len(body) + body)


@contextmanager
def serving(reply: Callable[[str], str] = tickets.reply, latency: float = 0.0) -> Iterator[Mock]:
    """`reply` is given a request's body, unparsed."""
    mock, loop = Mock(reply, latency), asyncio.new_event_loop()
    listen = loop.create_server(lambda: Connection(mock), "127.0.0.1", 0, backlog=1024)
    server = loop.run_until_complete(listen)
    mock.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield mock
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        loop.close()
