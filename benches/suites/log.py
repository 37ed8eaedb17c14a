"""Runs trials side by side and logs each result, so that a suite can be stopped and resumed."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from suites.options import Options

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Trial = TypeVar("Trial", bound="DataclassInstance")
Result = TypeVar("Result", bound="DataclassInstance")


@dataclass(frozen=True)
class Log(Generic[Trial, Result]):
    """A file with a line of JSON for each trial that a build has finished."""

    options: Options
    name: str
    trial_type: type[Trial]
    result_type: type[Result]

    @property
    def path(self) -> Path:
        return self.options.logs / f"{self.name}.jsonl"

    def read(self, build: str | None) -> dict[Trial, Result]:
        """Each trial's latest result from that build, or from any."""
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        return {
            self.trial_type(**row["trial"]): self.result_type(**row["result"])
            for row in map(json.loads, lines)
            if build in (None, row["build"])
        }

    def append(self, trial: Trial, result: Result) -> None:
        row = {"build": self.options.build, "trial": asdict(trial), "result": asdict(result)}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a") as file:
            file.write(json.dumps(row) + "\n")

    def complete(
        self,
        trials: Sequence[Trial],
        work: Callable[[Options, Trial], Result],
        default_jobs: int | None = None,
    ) -> dict[Trial, Result]:
        """Runs, in order, the trials that this build has not finished, and gives all that it has.

        A trial that fails ends the suite, since a table without it would flatter the rest.
        """
        done = self.read(self.options.build)
        missing = [] if self.options.tabulate else [t for t in trials if t not in done]
        pool = ProcessPoolExecutor(self.options.jobs or default_jobs or os.cpu_count())
        try:
            started = {pool.submit(work, self.options, trial): trial for trial in missing}
            for count, future in enumerate(as_completed(started), 1):
                trial = started[future]
                print(f"{count}/{len(missing)} {trial}", file=sys.stderr)
                done[trial] = future.result()
                self.append(trial, done[trial])
        finally:
            pool.shutdown(cancel_futures=True)
        return {trial: done[trial] for trial in trials if trial in done}
