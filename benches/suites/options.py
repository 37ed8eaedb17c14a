"""What the command line tells the suites."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path


@dataclass(frozen=True)
class Options:
    binary: Path
    logs: Path
    jobs: int | None
    tabulate: bool
    policy: str | None
    seeds: int | None
    kinds: list[str] | None
    budgets: list[int] | None
    data: Path | None
    sets: list[str] | None
    columns: list[str] | None
    llama_url: str | None

    @cached_property
    def build(self) -> str:
        """Names the binary by its content, so that a rebuilt one is measured afresh."""
        return hashlib.sha256(self.binary.read_bytes()).hexdigest()[:12]
