"""Running programs, and waiting for what they bring about."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
PATIENCE_SECONDS = 300


def attempt(*argv: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )


def run(*argv: str | Path) -> str:
    """The output of a program that must succeed."""
    done = attempt(*argv)
    if done.returncode != 0:
        raise RuntimeError(f"`{' '.join(map(str, argv))}` failed:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def wait_for(what: str, has_happened: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not has_happened():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.5)
