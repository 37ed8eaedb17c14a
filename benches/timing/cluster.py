"""A throwaway cluster on this machine: Postgres, NATS and the five services."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .process import Command, Server, in_background

# Debian keeps both servers outside a user's PATH.
PLACES = [*os.get_exec_path(), "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]


@dataclass(frozen=True)
class Cluster:
    url: str
    # The coordinator comes first.
    services: list[Server]


def find(program: str) -> Path | None:
    found = shutil.which(program, path=os.pathsep.join(PLACES))
    return Path(found) if found else None


def can_start() -> bool:
    return all(map(find, ["initdb", "nats-server"]))


@contextmanager
def running(binary: Path, executors: int = 2, slots: int = 32) -> Iterator[Cluster]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        database, nats = stack.enter_context(postgres()), stack.enter_context(jetstream(folder))
        flags = f"--nats {nats} --listen 127.0.0.1:0 --slots {slots} --allow-commands".split()
        services = []
        for role in ["coordinator", "evaluator", "optimizer", "gating", *["executor"] * executors]:
            access = [] if role == "executor" else ["--database", database]
            command: Command = [binary, "serve", role, *flags, *access]
            services.append(stack.enter_context(in_background(command, folder)))
            services[-1].wait_for("ready")
        yield Cluster(services[0].wait_for("listening on "), services)


@contextmanager
def postgres() -> Iterator[str]:
    """It listens on a socket in its folder alone, and waits for the disk as it does by default."""
    initdb = find("initdb")
    assert initdb
    # It refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if user:
            shutil.chown(folder, user)
        create: Command = [initdb, "db", "-U", "evolve", "-A", "trust", "-E", "UTF8", "--no-locale"]
        subprocess.run([*create, "--no-sync"], cwd=name, user=user, check=True, capture_output=True)
        serve: Command = [initdb.with_name("postgres"), "-D", "db", "-k", name, "-h", ""]
        with in_background(serve, folder, user) as server:
            server.wait_for("ready to accept connections")
            yield f"postgres://evolve@localhost/postgres?host={name}"


@contextmanager
def jetstream(folder: Path) -> Iterator[str]:
    program = find("nats-server")
    assert program
    serve: Command = [program, "-js", "-a", "127.0.0.1", "-p", "-1", "-sd", folder]
    with in_background(serve, folder) as server:
        server.wait_for("Server is ready")
        yield "nats://" + server.wait_for("Listening for client connections on ")
