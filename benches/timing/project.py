"""The scripted job as a user's folder."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import process, tickets
from .mock import MODEL, Mock

CONCURRENCY = 64


@dataclass(frozen=True)
class Project:
    binary: Path
    folder: Path

    def run(self, arguments: str) -> process.Finished:
        return process.run([self.binary, *arguments.split()], self.folder)

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)

    def write_lines(self, name: str, records: Iterable[object]) -> None:
        (self.folder / name).parent.mkdir(exist_ok=True)
        with (self.folder / name).open("w") as file:
            file.writelines(json.dumps(record) + "\n" for record in records)


@contextmanager
def create(
    binary: Path, mock: Mock, tasks: int, proposals: int = 3, concurrency: int = CONCURRENCY
) -> Iterator[Project]:
    """Of the tasks, 60% are train, 10% validation and 30% test."""
    with tempfile.TemporaryDirectory() as folder:
        project = Project(binary, Path(folder))
        project.write("harness/AGENTS.md", tickets.INSTRUCTIONS)
        project.write("propose.sh", tickets.FIXER)
        ends = [0, tasks * 6 // 10, tasks * 7 // 10, tasks]
        for split, start, end in zip(["train", "validation", "test"], ends, ends[1:], strict=False):
            project.write_lines(f"{split}.jsonl", map(task, range(start, end)))
        project.write("evolve.toml", settings(mock, proposals, concurrency))
        yield project


def task(ticket: int) -> dict[str, str]:
    return {"input": tickets.question(ticket), "expected": tickets.answer(ticket)}


def settings(mock: Mock, proposals: int, concurrency: int) -> str:
    return f"""
harness = "harness"

[tasks]
train = "train.jsonl"
validation = "validation.jsonl"
test = "test.jsonl"

[models.agent]
base_url = "{mock.url}"
name = "{MODEL}"
concurrency = {concurrency}

[proposer]
command = ["sh", "propose.sh"]

[search]
reference_attempts = 0

[budget]
rollouts = 1000000
proposals = {proposals}
"""
