"""Runs programs, and measures them."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]
BYTES_IN_MAXRSS = 1 if sys.platform == "darwin" else 1024
# No proxy, server or trace collector of the user's may take part.
ENVIRONMENT = {name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR") if name in os.environ}


@dataclass(frozen=True)
class Finished:
    # By `time.monotonic`.
    started: float
    seconds: float
    processor_seconds: float
    peak_megabytes: float
    output: str


def run(command: Command, folder: Path) -> Finished:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.monotonic()
        child = subprocess.Popen(
            command,
            cwd=folder,
            env=ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
        )
        # Only this way of waiting tells what one child used.
        _, status, used = os.wait4(child.pid, 0)
        seconds, child.returncode = time.monotonic() - started, os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            sys.exit(f"`{' '.join(map(str, command))}` failed:\n{errors.read()}")
        megabytes = used.ru_maxrss * BYTES_IN_MAXRSS / 1e6
        return Finished(started, seconds, used.ru_utime + used.ru_stime, megabytes, output.read())


@dataclass(frozen=True)
class Server:
    child: subprocess.Popen[bytes]
    log: Path

    def wait_for(self, words: str) -> str:
        """The rest of the line of its log that has these words."""
        while True:
            _, found, rest = self.log.read_text().partition(words)
            if found and "\n" in rest:
                return rest.partition("\n")[0]
            if not self.is_alive():
                sys.exit(f"{self.child.args!r} ended:\n{self.log.read_text()}")
            time.sleep(0.01)

    def is_alive(self) -> bool:
        return self.child.poll() is None

    def megabytes(self) -> float:
        kibibytes = subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.child.pid)])
        return int(kibibytes) * 1024 / 1e6


@contextmanager
def in_background(command: Command, folder: Path, user: str | None = None) -> Iterator[Server]:
    with tempfile.NamedTemporaryFile() as log:
        child = subprocess.Popen(
            command, cwd=folder, env=ENVIRONMENT, stdout=log, stderr=log, user=user
        )
        try:
            yield Server(child, Path(log.name))
        finally:
            child.terminate()
            child.wait()
