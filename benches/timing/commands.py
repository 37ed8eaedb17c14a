"""Every command, in a small project and in a large one."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from . import client, mock, process, project, tables, tickets

SIZES = [200, 100_000]


def report(binary: Path) -> None:
    columns = [dict(measure(binary, size)) for size in SIZES]
    tables.show(
        "Commands",
        ["Command", *(f"{size:,} tasks" for size in SIZES)],
        ([name, *(tables.duration(column[name]) for column in columns)] for name in columns[0]),
    )


def measure(binary: Path, tasks: int) -> Iterator[tuple[str, float]]:
    with mock.serving() as model, project.create(binary, model, tasks) as job:

        def timed(arguments: str) -> tuple[str, float]:
            return f"`{arguments}`", job.run(arguments).seconds

        yield "`--help`", median(job.run("--help").seconds for _ in range(21))
        yield from map(timed, ["check", "eval --limit 20", "run --out out", "resume --out out"])
        yield from map(timed, ["show", "show --diff", "runs", "export --out traces"])
        yield timed("compare harness out/best --limit 20 --allow-tie")
        yield from agent(job)
        yield from map(timed, ["apply --unproven", "prune --older-than 0s"])

        job.write_lines("traces.jsonl", map(logged_conversation, range(tasks)))
        yield timed("import traces.jsonl --all")
        job.write("new/AGENTS.md", tickets.INSTRUCTIONS)
        job.write_lines("new/tasks.jsonl", map(project.task, range(tasks)))
        yield "`init`", job.run(f"init new --base-url {model.url} --model {mock.MODEL}").seconds


def agent(job: project.Project) -> Iterator[tuple[str, float]]:
    question = tickets.question(0)
    yield "`agent QUESTION`", process.run([job.binary, "agent", question], job.folder).seconds
    listen: process.Command = [job.binary, "agent", "--listen", "127.0.0.1:0"]
    with process.in_background(listen, job.folder) as server:
        url = server.wait_for("Serving Chat Completions at ")
        request = {"messages": [{"role": "user", "content": question}]}
        yield "A request to `agent --listen`", client.seconds(f"{url}/chat/completions", request)


def logged_conversation(ticket: int) -> dict[str, str]:
    """A trace as Langfuse exports it."""
    return {
        "id": f"t{ticket}",
        "timestamp": "2026-01-01T00:00:00Z",
        "sessionId": f"s{ticket}",
        "input": tickets.question(ticket),
        "output": tickets.answer(ticket),
    }
