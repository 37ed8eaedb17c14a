"""Runs each method on each set, and prints the table."""

import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from suites.log import Log
from suites.models.agent import BUDGET, lay_out
from suites.models.columns import COLUMNS, Entry
from suites.models.sets import SETS, TEST_TASKS
from suites.options import Options
from suites.project import MODEL, Project
from suites.tables import print_table


@dataclass(frozen=True)
class Cell:
    task_set: str
    column: str


def measure(data: Path, options: Options, cell: Cell) -> Entry:
    tasks = SETS[cell.task_set](data)
    with tempfile.TemporaryDirectory() as folder:
        project = Project(options.binary, Path(folder))
        lay_out(project, tasks)
        return COLUMNS[cell.column](project, tasks)


def run(options: Options) -> None:
    """A real model on public tasks, beside GEPA and baselines. Needs --data."""
    log = Log(options, "models", Cell, Entry)
    if not options.tabulate:
        if not options.data:
            sys.exit("error: `models` needs --data DIR\nhint: docs/benchmarks.md lists its files")
        cells = [Cell(s, c) for s in options.sets or SETS for c in options.columns or COLUMNS]
        log.complete(cells, partial(measure, options.data), default_jobs=1)

    # Cells take minutes each, so those that were not asked for are shown from earlier builds.
    entries = log.read(build=None) | log.read(options.build)

    def score(cell: Cell) -> str:
        return f"{entries[cell].score:.0%}" if cell in entries else "not run"

    print_table(
        f"{MODEL} on {TEST_TASKS} held-out tasks, with a budget of {BUDGET} rollouts",
        ["Set", *COLUMNS],
        ([name, *(score(Cell(name, column)) for column in COLUMNS)] for name in SETS),
    )
    notes = [[cell.task_set, cell.column, e.note] for cell, e in entries.items() if e.note]
    print_table("The searches", ["Set", "Method", "Course"], sorted(notes))
