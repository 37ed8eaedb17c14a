"""The in-process model against llama.cpp, through `eval`, on the same model and prompts."""

import csv
import random
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from suites.options import Options
from suites.project import MODEL, Project, Task
from suites.quickstart import EXAMPLE
from suites.tables import print_table


@dataclass(frozen=True)
class Workload:
    name: str
    requests: int
    messages: int  # of the quickstart's, joined into one prompt
    output_tokens: int
    in_flight: int

    def tasks(self) -> list[Task]:
        with (EXAMPLE / "tasks.csv").open(newline="", encoding="utf-8") as file:
            messages = [row["message"] for row in csv.DictReader(file)]
        rng = random.Random(self.name)
        # The number comes first, so that only the system message is a shared prefix.
        return [
            {
                "input": " ".join(
                    [f"{rng.randrange(10**4)}:", *rng.sample(messages, self.messages)]
                ),
                "expected": "unscored",
            }
            for _ in range(self.requests)
        ]


WARM_UP = Workload("Warm-up", requests=8, messages=1, output_tokens=4, in_flight=8)
WORKLOADS = [
    Workload("Reading", requests=32, messages=6, output_tokens=4, in_flight=8),
    Workload("Writing", requests=32, messages=1, output_tokens=32, in_flight=8),
    Workload("Writing, alone", requests=8, messages=1, output_tokens=32, in_flight=1),
]


def measure(binary: Path, model: dict[str, str], workload: Workload) -> tuple[float, str]:
    """The seconds that a whole `eval` takes, and the tokens that it read and wrote."""
    limits = {"max_output_tokens": workload.output_tokens, "concurrency": workload.in_flight}
    with tempfile.TemporaryDirectory() as folder:
        project = Project(binary, Path(folder))
        project.write("harness/AGENTS.md", (EXAMPLE / "harness/AGENTS.md").read_text())
        project.write_tasks("tasks.jsonl", workload.tasks())
        project.write_settings(
            {
                "tasks": {"path": "tasks.jsonl", "test": "none"},
                "models.agent": {**model, **limits, "temperature": 0},
            }
        )
        start = time.monotonic()
        spent = project.result("eval")["spent"]["accounts"]["agent"]
        seconds = time.monotonic() - start
    return seconds, f"{spent['input_tokens']:,} / {spent['output_tokens']:,}"


def run(options: Options) -> None:
    """The in-process model against llama.cpp. Needs --llama-url."""
    if not options.llama_url:
        sys.exit("error: `engine` needs --llama-url URL\nhint: see docs/local-model.md")
    engines = [{"local": MODEL}, {"base_url": options.llama_url, "name": MODEL}]
    for engine in engines:
        measure(options.binary, engine, WARM_UP)

    rows = []
    for workload in WORKLOADS:
        (ours, our_tokens), (theirs, their_tokens) = (
            measure(options.binary, engine, workload) for engine in engines
        )
        seconds = [f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}"]
        rows.append([workload.name, workload.requests, *seconds, our_tokens, their_tokens])
    tokens = ["Tokens in / out, in process", "In llama.cpp"]
    header = ["Workload", "Requests", "In process", "llama.cpp", "Times as fast", *tokens]
    print_table(f"Seconds for a whole `eval` of {MODEL}", header, rows)
