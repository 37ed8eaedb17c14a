"""How fast the dashboard answers, and how large the report is, after a run of 100,000 rollouts.

usage: python3 benches/pages.py target/release/harness-evolve

It makes a real run against a mock model, and then times each page and its JSON on a fresh server.
The exit status is 1 if a view takes 200 ms or more, the report 5 MB, or the run falls short.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

SLOWEST_MS = 200
LARGEST_REPORT = 5_000_000
REQUESTS_A_VIEW = 7
TOPICS = 60
PROSE = "The customer wrote at some length about what had happened, and asked for help. " * 4
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# Adds a rule for the first topic that failed.
PROPOSER = """
topic=$(cat evidence/* | grep -ao 'stumbled on topic[0-9]*x' | head -n 1 | cut -d ' ' -f 3)
echo "Rule for $topic." >> harness/AGENTS.md
echo "Cover $topic"
"""


class Agent(BaseHTTPRequestHandler):
    """Gets a ticket right if its instructions have a rule for the topic."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self) -> None:
        self.reply({"data": [{"id": "mock"}]})

    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        ticket = int(messages[-1]["content"].split()[1])
        knows = topic(ticket) in messages[0]["content"]
        said = f"{PROSE}{answer(ticket) if knows else f'I stumbled on {topic(ticket)}'}"
        message = {"role": "assistant", "content": said}
        self.reply({"choices": [{"finish_reason": "stop", "message": message}]})

    def reply(self, body: object) -> None:
        encoded = json.dumps(body).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(encoded)))
        self.end_headers()
        self.wfile.write(encoded)


def topic(ticket: int) -> str:
    return f"topic{ticket % TOPICS}x"


def answer(ticket: int) -> str:
    return f"code{ticket}x"


def write_project(folder: Path, rollouts: int, agent: str) -> None:
    """A patch a topic, each gated and validated, takes a little over `rollouts`."""
    (folder / "harness").mkdir(parents=True)
    (folder / "harness/AGENTS.md").write_text("Resolve the ticket.\n")
    (folder / "propose.sh").write_text(PROPOSER)
    first = 0
    for split, size in [("train", 20), ("validation", 100), ("test", 50)]:
        tickets = range(first, first := first + rollouts // size)
        rows = (
            {"input": f"Ticket {it} on {topic(it)}. {PROSE}", "expected": answer(it)}
            for it in tickets
        )
        (folder / f"{split}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    (folder / "evolve.toml").write_text(f"""
        harness = "harness"
        tasks = {{ train = "train.jsonl", validation = "validation.jsonl", test = "test.jsonl" }}
        models.agent = {{ base_url = "{agent}", name = "mock", concurrency = 16 }}
        scorer.kind = "contains"
        proposer.command = ["sh", "propose.sh"]
        search = {{ policy = "paper", batch_size = {rollouts // 500}, reference_attempts = 0 }}
        budget.rollouts = {2 * rollouts}
    """)


def evolve(binary: str, folder: Path, rollouts: int, server: list[str]) -> None:
    agent = ThreadingHTTPServer(("127.0.0.1", 0), Agent)
    threading.Thread(target=agent.serve_forever, daemon=True).start()
    write_project(folder, rollouts, f"http://127.0.0.1:{agent.server_port}/v1")
    subprocess.run([binary, "run", folder, *server], check=True, stdout=sys.stderr)
    agent.shutdown()


@contextmanager
def dashboard(binary: str, folder: Path, server: str | None) -> Iterator[str]:
    if server:
        yield server.rstrip("/")
        return
    command = [binary, "ui", str(folder), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            yield process.stderr.readline().split()[-1]
        finally:
            process.terminate()


def fetch(url: str) -> tuple[float, bytes]:
    start = time.perf_counter()
    body = DIRECT.open(url).read()
    return 1_000 * (time.perf_counter() - start), body


def views(site: str, status: dict[str, Any]) -> dict[str, tuple[str, str]]:
    """The path of each view's page, and of its JSON."""
    run, tasks = f"/runs/{status['run']}", status["tasks"]
    grid = json.loads(fetch(f"{site}/v1{run}/grid?limit=1")[1])
    rollout = next(filter(None, grid["rows"]["items"][0]["cells"]))["worst"]
    of_a_run = {
        "Lineage": "/patches",
        "A patch": f"/patches/{len(status['findings']['attempts'])}",
        "Grid, train": "/grid?split=train",
        "Grid, validation": "/grid?split=validation",
        "Grid, last page of test": f"/grid?split=test&cursor={max(tasks['test'] - 25, 0)}",
        "Tasks fixed": "/changes?change=fixed",
        "Failure clusters": "/clusters",
        "A trajectory": f"/rollouts/{rollout}",
        "Review": "/review",
    }
    return {
        "Runs": ("/", "/v1/runs"),
        "Workers": ("/workers", "/v1/queues"),
        "Overview": (run, f"/v1{run}/overview"),
        **{name: (run + path, f"/v1{run}{path}") for name, path in of_a_run.items()},
    }


def measure(site: str, wanted: int) -> bool:
    status = json.loads(fetch(f"{site}/v1/runs?limit=1")[1])["items"][0]
    rollouts, patches = status["spent"]["rollouts"], len(status["findings"]["attempts"])
    print(f"{rollouts:,} trajectories, {sum(status['tasks'].values()):,} tasks, {patches} patches")
    print("\n| View | Page, median ms | Page, slowest ms | JSON, median ms |\n|---|---|---|---|")
    slowest = 0.0
    for name, paths in views(site, status).items():
        page, data = ([fetch(site + path)[0] for _ in range(REQUESTS_A_VIEW)] for path in paths)
        slowest = max(slowest, *page, *data)
        figures = (statistics.median(page), max(page), statistics.median(data))
        print(f"| {name} | {' | '.join(f'{figure:.0f}' for figure in figures)} |")
    took, report = fetch(f"{site}/v1/runs/{status['run']}/report.html")
    print(f"\nreport.html: {len(report) / 1e6:.2f} MB, made in {took:.0f} ms")
    return rollouts >= wanted and slowest < SLOWEST_MS and len(report) < LARGEST_REPORT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("binary")
    parser.add_argument("--rollouts", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="make the run here, or reuse the one that is")
    parser.add_argument("--server", help="a cluster with --allow-commands and no token")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        if not (folder / "evolve.toml").exists():
            server = ["--server", args.server] if args.server else []
            evolve(args.binary, folder, args.rollouts, server)
        with dashboard(args.binary, folder, args.server) as site:
            sys.exit(0 if measure(site, args.rollouts) else 1)


if __name__ == "__main__":
    main()
