"""The program's own overhead, which benches/speed.py measures."""

import subprocess
import sys
from pathlib import Path

from suites.options import Options

SCRIPT = Path(__file__).parents[1] / "speed.py"


def run(options: Options) -> None:
    """Overhead against a model that answers at once."""
    subprocess.run([sys.executable, SCRIPT, options.binary], check=True)
