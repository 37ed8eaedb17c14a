"""A cluster's interface, its throughput and memory under load, and how it gains from executors."""

import json
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import client, cluster, mock, process, project, tables

SIZES = [200, 100_000]
PARTS, ROLLOUTS_A_PART = 5, 12_000


def report_interface(binary: Path) -> None:
    columns = ["Request", *(f"{size:,} tasks" for size in SIZES)]
    show("The HTTP API", columns, interface_rows(binary))


def report_load(binary: Path) -> None:
    columns = ["Rollouts", "A second", "Coordinator", "Largest worker"]
    show("A cluster under load", columns, load_rows(binary))


def report_executors(binary: Path) -> None:
    rows = ([str(count), f"{rate_with(binary, count):.1f}"] for count in [1, 8])
    show("Executors of 4 slots, at 1 s a call", ["Executors", "Rollouts a second"], rows)


def show(title: str, columns: Sequence[str], rows: Iterator[list[str]]) -> None:
    if cluster.can_start():
        tables.show(title, columns, rows)
    else:
        print(f"{title}: not measured, since that takes Postgres and nats-server.\n")


def interface_rows(binary: Path) -> Iterator[list[str]]:
    with cluster.running(binary) as servers:
        columns = [dict(requests(binary, servers.url, size)) for size in SIZES]
    for name in columns[0]:
        yield [name, *(tables.duration(column[name]) for column in columns)]


def requests(binary: Path, url: str, tasks: int) -> Iterator[tuple[str, float]]:
    with mock.serving() as model, project.create(binary, model, tasks) as job:
        finished = job.run(f"eval --split train --limit 5000 --json --server {url}")
        assert model.first_call
        yield "`eval --server`, to the first call", model.first_call - finished.started
        run = json.loads(finished.output)["run"]
        for path in ["runs", "runs/{run}", "runs/{run}/rollouts", "workers"]:
            yield f"`GET /v1/{path}`", client.seconds(f"{url}/v1/{path.format(run=run)}")
        yield "`prune RUN --server`", job.run(f"prune {run} --server {url}").seconds

    with mock.serving(lambda _: "ten bytes." * 1_000_000) as model:
        with project.create(binary, model, tasks) as job:
            finished = job.run(f"eval --limit 1 --json --server {url}")
            job.run(f"export {json.loads(finished.output)['run']} --out out --server {url}")
        assert model.first_call
        yield "A trajectory of 20 MB, stored and exported", time.monotonic() - model.first_call


def load_rows(binary: Path) -> Iterator[list[str]]:
    tasks = 10_000
    repeats = PARTS * ROLLOUTS_A_PART // (tasks * 6 // 10)
    with (
        cluster.running(binary) as servers,
        mock.serving() as model,
        project.create(binary, model, tasks) as job,
    ):
        yield ["Idle", "", *memory(servers)]
        arguments = f"eval --split train --repeats {repeats} --server {servers.url}".split()
        with process.in_background([binary, *arguments], job.folder) as command:
            start = model.wait_for_calls(1, command.is_alive)
            for calls in range(ROLLOUTS_A_PART, (PARTS + 1) * ROLLOUTS_A_PART, ROLLOUTS_A_PART):
                end = model.wait_for_calls(calls, command.is_alive)
                yield [f"{calls:,}", f"{ROLLOUTS_A_PART / (end - start):,.0f}", *memory(servers)]
                start = end
            command.wait_for("Traces")


def memory(servers: cluster.Cluster) -> list[str]:
    coordinator, *workers = (service.megabytes() for service in servers.services)
    return [f"{megabytes:.0f} MB" for megabytes in [coordinator, max(workers)]]


def rate_with(binary: Path, executors: int) -> float:
    """Over one whole batch, with its start and its tail."""
    with (
        cluster.running(binary, executors, slots=4) as servers,
        mock.serving(latency=1.0) as model,
        project.create(binary, model, tasks=400 * executors) as job,
    ):
        finished = job.run(f"eval --server {servers.url}")
    assert model.first_call
    return model.calls / (finished.started + finished.seconds - model.first_call)
