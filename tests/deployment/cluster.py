"""The shipped compose file, under a project name, ports and an .env of the test's own."""

import json
import os
import re
import shlex
import socket
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from .shell import REPOSITORY, attempt, run, wait_for
from .stand_ins import PRODUCT

PROJECT = "harness-evolve-test"
WORKERS = ["executor", "evaluator", "optimizer", "gating"]
SERVICES = ["coordinator", *WORKERS]
LASTING = [*SERVICES, "postgres", "nats", "jaeger"]


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        servers = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def find_compose() -> str:
    has_plugin = attempt("docker", "compose", "version").returncode == 0
    return "docker compose" if has_plugin else "docker-compose"


class Cluster:
    def __init__(self, compose: str, folder: Path, settings: dict[str, str]) -> None:
        self.folder = folder
        self.client = folder / "harness-evolve"
        self.api_port, self.nats_port, self.jaeger_port = free_ports(3)
        env_file = folder / ".env"
        settings = settings | {
            "EVOLVE_WORKER_ENV": str(env_file),
            "EVOLVE_IMAGE": PRODUCT,
            "EVOLVE_API_LISTEN": f"127.0.0.1:{self.api_port}",
            "EVOLVE_NATS_LISTEN": f"127.0.0.1:{self.nats_port}",
            "EVOLVE_JAEGER_LISTEN": f"127.0.0.1:{self.jaeger_port}",
        }
        env_file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        # The shell's variables would win over the file's.
        for name in [
            name for name in os.environ if re.match("(HARNESS_)?EVOLVE_|RUST_IMAGE$", name)
        ]:
            del os.environ[name]
        self.argv = [*shlex.split(compose), "--project-name", PROJECT, "--env-file", str(env_file)]
        self.argv += ["--file", str(REPOSITORY / "compose.yaml")]

    def compose(self, *arguments: str) -> str:
        return run(*self.argv, *arguments)

    def up(self) -> None:
        self.compose("up", "-d")
        self.connect()

    def connect(self) -> None:
        """Waits until all is well, and points the client at it."""

        def is_healthy(service: str) -> bool:
            states = [container["State"] for container in self.containers(service)]
            return {state["Health"]["Status"] for state in states} == {"healthy"}

        wait_for("every service's health", lambda: all(map(is_healthy, LASTING)))
        run("docker", "cp", f"{self.id('coordinator')}:/usr/local/bin/harness-evolve", self.client)
        os.environ["HARNESS_EVOLVE_SERVER"] = f"http://127.0.0.1:{self.api_port}"
        os.environ["HARNESS_EVOLVE_TOKEN"] = self.exec("coordinator", "cat", "/secrets/token")

    def remove(self) -> None:
        self.compose("down", "--volumes", "--remove-orphans", "--timeout=1")

    def ids(self, service: str) -> list[str]:
        labels = {"project": PROJECT, "service": service}
        filters = [f"--filter=label=com.docker.compose.{key}={labels[key]}" for key in labels]
        return run("docker", "ps", "--quiet", *filters).split()

    def id(self, service: str) -> str:
        return self.ids(service)[0]

    def containers(self, service: str) -> list[dict[str, Any]]:
        ids = self.ids(service)
        return list(json.loads(run("docker", "inspect", *ids))) if ids else []

    def exec(self, service: str, *argv: str) -> str:
        return run("docker", "exec", self.id(service), *argv)

    def secrets(self, service: str) -> dict[str, str]:
        lines = self.exec(service, "cat", "/secrets/env").splitlines()
        return dict(line.split("=", 1) for line in lines)

    def follow_manual(self, heading: str) -> None:
        """Runs the first commands under a heading of docs/deploy.md, as they are written."""
        section = (REPOSITORY / "docs/deploy.md").read_text().split(f"# {heading}\n")[1]
        commands = section.split("```sh\n")[1].split("```")[0]
        commands = commands.replace("docker compose", shlex.join(self.argv))
        run("sh", "-ec", f"cd {shlex.quote(str(self.folder))}\n{commands}")
