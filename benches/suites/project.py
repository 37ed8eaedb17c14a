"""A folder with an evolve.toml, driven through the real binary."""

import json
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

Task = dict[str, str]
Tables = Mapping[str, Mapping[str, object]]


def toml(keys: Mapping[str, object]) -> str:
    """Texts, numbers and lists are written alike in JSON and TOML."""
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


@dataclass(frozen=True)
class Project:
    binary: Path
    folder: Path

    def write(self, name: str, text: str) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def write_tasks(self, name: str, tasks: Iterable[Task]) -> None:
        self.write(name, "".join(json.dumps(task) + "\n" for task in tasks))

    def write_settings(self, tables: Tables) -> None:
        self.write("evolve.toml", "".join(f"[{n}]\n{toml(keys)}" for n, keys in tables.items()))

    def output(self, *arguments: str, stdin: str = "") -> str:
        command = [str(self.binary), *arguments]
        run = subprocess.run(command, cwd=self.folder, input=stdin, capture_output=True, text=True)
        if run.returncode:
            raise RuntimeError(f"`{' '.join(command)}` failed:\n{run.stderr}")
        return run.stdout

    def result(self, *arguments: str) -> dict[str, Any]:
        return dict(json.loads(self.output(*arguments, "--json")))
