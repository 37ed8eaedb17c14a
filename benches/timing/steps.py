"""What is paid when work comes in small steps, each waiting for the last."""

import json
from collections.abc import Iterator
from pathlib import Path

from . import mock, project, tables

TASKS = 1_000


def report(binary: Path) -> None:
    tables.show("Small steps", ["Measure", "Time"], measure(binary))


def measure(binary: Path) -> Iterator[list[str]]:
    with mock.serving() as model, project.create(binary, model, TASKS, concurrency=1) as job:
        seconds = job.run("eval --split train").seconds
    yield ["A rollout at `concurrency = 1`", tables.duration(seconds / model.calls)]

    with mock.serving() as model, project.create(binary, model, TASKS, proposals=30) as job:
        finished = job.run("run --json")
    proposals = json.loads(finished.output)["spent"]["proposals"]
    run = f"A whole run of {proposals} proposals and {model.calls:,} rollouts"
    yield [run, tables.duration(finished.seconds)]
