"""How long a new user waits for the first verdict."""

import shutil
import tempfile
import time
from pathlib import Path

from suites.options import Options
from suites.project import Project
from suites.tables import print_table

EXAMPLE = Path(__file__).parents[2] / "examples/quickstart"


def run(options: Options) -> None:
    """Seconds to the quickstart's verdict."""
    with tempfile.TemporaryDirectory() as folder:
        earlier_runs = shutil.ignore_patterns(".harness-evolve", "evolve.lock")
        shutil.copytree(EXAMPLE, folder, ignore=earlier_runs, dirs_exist_ok=True)
        start = time.monotonic()
        result = Project(options.binary, Path(folder)).result("run")
        seconds = time.monotonic() - start
    test = result["test"]
    scores = f"{test['baseline']:.0%} → {test['evolved']:.0%}" if test else "no finalist"
    row = [f"`{result['verdict']}`", scores, result["spent"]["rollouts"], f"{seconds:.0f}"]
    print_table("The quickstart", ["Verdict", "Held-out score", "Rollouts", "Seconds"], [row])
