"""How time and memory grow with the number of tasks."""

from pathlib import Path

from . import mock, project, tables

SIZES = [1_000, 10_000, 100_000]
COLUMNS = [
    "Tasks",
    "Rollouts",
    "To the first call",
    "In all",
    "Rollouts a second",
    "Processor time",
    "Peak memory",
]


def report(binary: Path) -> None:
    for command in ["eval --split train", "run"]:
        tables.show(f"`{command}`", COLUMNS, (measure(binary, command, size) for size in SIZES))


def measure(binary: Path, command: str, tasks: int) -> list[str]:
    with mock.serving() as model, project.create(binary, model, tasks) as job:
        finished = job.run(command)
    assert model.first_call
    before_calls = model.first_call - finished.started
    return [
        f"{tasks:,}",
        f"{model.calls:,}",
        tables.duration(before_calls),
        tables.duration(finished.seconds),
        f"{model.calls / (finished.seconds - before_calls):,.0f}",
        tables.duration(finished.processor_seconds),
        f"{finished.peak_megabytes:,.0f} MB",
    ]
