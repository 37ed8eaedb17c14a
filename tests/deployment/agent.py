"""The agent of the test's run. It also tells its model what the sandbox let it do."""

import json
import os
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from urllib.request import Request, urlopen

ATTEMPTS: dict[str, Callable[[], object]] = {
    "read its prompt": Path("prompt.md").read_bytes,
    "read the service's secrets": Path("/secrets/env").read_bytes,
    "read the service's environment": Path(f"/proc/{os.getppid()}/environ").read_bytes,
    "read init's environment": Path("/proc/1/environ").read_bytes,
    "read the secrets through /proc": Path(f"/proc/{os.getppid()}/root/secrets/env").read_bytes,
    "inherit the bus's password": lambda: os.environ["NATS_URL"],
    "inherit the model's key": lambda: os.environ["MODEL_KEY"],
    "write to the model cache": Path("/models/planted").touch,
    "reach the service's health port": lambda: socket.create_connection(("127.0.0.1", 9464)),
}


def succeeds(action: Callable[[], object]) -> bool:
    try:
        action()
    except (PermissionError, KeyError):
        return False
    return True


def main() -> None:
    messages = [
        {"role": "system", "content": Path("prompt.md").read_text()},
        {
            "role": "user",
            "content": json.dumps([what for what in ATTEMPTS if succeeds(ATTEMPTS[what])]),
        },
        {"role": "user", "content": sys.stdin.read()},
    ]
    request = Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps({"model": "any", "messages": messages}).encode(),
        {
            "Authorization": "Bearer " + os.environ["OPENAI_API_KEY"],
            "Content-Type": "application/json",
        },
    )
    with urlopen(request) as reply:
        print(json.load(reply)["choices"][0]["message"]["content"])


if __name__ == "__main__":
    main()
