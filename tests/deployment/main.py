"""Builds the image, starts the cluster, runs every check and removes the cluster."""

import argparse
import fcntl
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import access, runs
from .cluster import Cluster, find_compose
from .job import KEY, Model
from .stand_ins import base_images


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--binary", type=Path, help="put this build in the image, and compile nothing"
    )
    parser.add_argument("--compose", default=find_compose(), help="the command that runs Compose")
    arguments = parser.parse_args()
    if arguments.binary and not arguments.binary.is_file():
        parser.error(f"{arguments.binary} is not a file")
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: sys.exit(1))

    with (
        one_at_a_time(),
        tempfile.TemporaryDirectory() as folder,
        Model() as model,
        base_images(arguments.binary) as build_settings,
    ):
        settings = {
            "MODEL_KEY": KEY,
            "EVOLVE_WORKER_FLAGS": f"--key MODEL_KEY={model.url}",
            "EVOLVE_NATS_NAMES": access.NATS_NAME,
            "HARNESS_EVOLVE_SLOTS": "2",
        }
        cluster = Cluster(arguments.compose, Path(folder), settings | build_settings)
        cluster.remove()
        try:
            check(cluster, model)
        except Exception:
            print(cluster.compose("logs", "--no-color", "--tail=20"), file=sys.stderr)
            raise
        finally:
            cluster.remove()


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """Two tests at once would share the project's and the images' names."""
    with Path(tempfile.gettempdir(), "harness-evolve-test-compose.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def check(cluster: Cluster, model: Model) -> None:
    print("building the image and starting the cluster", flush=True)
    cluster.up()
    for run_check in runs.CHECKS:
        run_check(cluster, model)
        print("ok:", run_check.__name__.replace("_", " "), flush=True)
    for access_check in access.CHECKS:
        access_check(cluster)
        print("ok:", access_check.__name__.replace("_", " "), flush=True)
