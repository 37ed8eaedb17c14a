"""A scripted job: the model gets a ticket right once the prompt has a rule for its topic."""

import json
import shutil
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_network
from pathlib import Path

from .shell import run

KEY = "key-of-the-mock-model"
TOPICS = ["billing", "parcels"]
SPLITS = {"train": range(24), "validation": range(100, 116), "test": range(200, 216)}
SETTINGS = """
[tasks]
train = "train.jsonl"
validation = "validation.jsonl"
test = "test.jsonl"

[agent]
command = ["python3", "agent.py"]

[proposer]
command = ["sh", "-c", "echo 'Rule for parcels.' >> harness/prompt.md"]
network = false

[search]
policy = "paper"
batch_size = 12
reference_attempts = 0

[models.agent]
name = "mock"
api_key_env = "MODEL_KEY"
concurrency = 16
"""


def answer(ticket: int) -> str:
    return f"code{100_000 + 37 * ticket}x"


def write_project(folder: Path, model_url: str) -> None:
    (folder / "harness").mkdir(parents=True)
    (folder / "harness/prompt.md").write_text("Resolve the ticket.\nRule for billing.\n")
    (folder / "evolve.toml").write_text(f'{SETTINGS}base_url = "{model_url}"\n')
    shutil.copy(Path(__file__).with_name("agent.py"), folder)
    for split, tickets in SPLITS.items():
        rows = [
            {"input": f"Ticket {n} is about {TOPICS[n % 2]}", "expected": answer(n)}
            for n in tickets
        ]
        (folder / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


@dataclass(frozen=True)
class Call:
    caller: str
    authorization: str
    agent_could: tuple[str, ...]


class Model(ThreadingHTTPServer):
    """Listens on the host, where host.docker.internal leads. It is slow until told to hurry."""

    request_queue_size = 64

    def __init__(self) -> None:
        subnet = "--format={{(index .IPAM.Config 0).Subnet}}"
        gateway = ip_network(run("docker", "network", "inspect", "bridge", subnet))[1]
        super().__init__((str(gateway), 0), Handler)
        self.url = f"http://host.docker.internal:{self.server_port}/v1"
        self.calls: list[Call] = []
        self.hurry = threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_GET(self) -> None:
        self.reply({"data": [{"id": "mock"}]})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt, could, task = (message["content"] for message in request["messages"])
        call = Call(self.client_address[0], self.headers["Authorization"], tuple(json.loads(could)))
        self.server.calls.append(call)
        self.server.hurry.wait(5)
        _, ticket, _, _, topic = task.split()
        text = answer(int(ticket)) if f"Rule for {topic}" in prompt else "I have no rule for that"
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        self.reply({"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 3}})

    def reply(self, body: object) -> None:
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())
