"""Runs an Inspect task for harness-evolve, one sample at a time.

The harness's AGENTS.md becomes the first system message, unless the task's file names it.
"""

import argparse
import contextlib
import hashlib
import json
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import inspect_ai
from inspect_ai._eval.loader import load_tasks
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalSample
from inspect_ai.model import ChatMessageSystem
from inspect_ai.solver import Generate, Solver, TaskState, solver

Json = dict[str, Any]
GRADES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}


def text_of(sample: Sample) -> str:
    turns = [sample.input] if isinstance(sample.input, str) else [m.text for m in sample.input]
    return "\n\n".join([*turns, *sorted(sample.choices or [])])


def id_of(sample: Sample) -> str:
    """A sample with no id goes by its content, since a dataset may be shuffled as it loads."""
    if sample.id is not None:
        return str(sample.id)
    content = [text_of(sample), sample.metadata, None if sample.choices else sample.target]
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:16]


def load(args: argparse.Namespace) -> list[inspect_ai.Task]:
    tasks: list[inspect_ai.Task] = load_tasks([args.target], args.task_args)
    if not tasks:
        sys.exit(f"{args.target} has no Inspect task: name a file with a @task in it")
    return tasks


def cases(args: argparse.Namespace) -> Iterator[Json]:
    # A task may ask for the model as it loads.
    os.environ["INSPECT_EVAL_MODEL"] = "mockllm/model"
    tasks = load(args)
    for task in tasks:
        which = {"inspect_task": task.name} if len(tasks) > 1 else {}
        for sample in task.dataset:
            yield {"id": id_of(sample), "input": text_of(sample), **which}


def instruct(text: str) -> Solver:
    """Inspect's own ways would read the text as a template, or show it to a grading model too."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        state.messages.insert(0, ChatMessageSystem(content=text))
        return state

    return solver(name="harness_instructions")(lambda: solve)()


def figures(sample: EvalSample) -> Iterator[tuple[str, float]]:
    """Each score that is a finite number, or a grade that stands for one."""
    for scorer, score in (sample.scores or {}).items():
        values = score.value if isinstance(score.value, dict) else {"": score.value}
        for key, value in values.items():
            with contextlib.suppress(ValueError):
                number = float(GRADES.get(str(value).lower(), str(value)))
                if math.isfinite(number):
                    yield f"{scorer}.{key}" if key else scorer, number


def feedback(sample: EvalSample) -> str:
    notes = [f"The target is: {sample.target}"] if sample.target else []
    for name, score in (sample.scores or {}).items():
        notes.append(f"{name}: {score.value}. {score.explanation or ''}".strip())
    if sample.limit:
        notes.append(f"The agent reached its {sample.limit.type} limit.")
    return "\n".join(notes)


def run(args: argparse.Namespace, job: Json) -> Json:
    gateway, wanted = job["gateway"], str(job["task"]["id"])
    model = args.model or f"openai-api/gateway/{gateway['model']}"
    os.environ["INSPECT_EVAL_MODEL"] = model
    os.environ["GATEWAY_BASE_URL"] = gateway["base_url"]
    os.environ["GATEWAY_API_KEY"] = gateway["api_key"]

    named = [task for task in load(args) if job["task"].get("inspect_task", task.name) == task.name]
    if len(named) != 1:
        sys.exit(f"the tasks in {args.target} have changed, or share a name: list them again")
    [task] = named
    # Inspect's `sample_id` would read the id as a glob.
    task.dataset = task.dataset.filter(lambda sample: id_of(sample) == wanted)[:1]
    if not task.dataset:
        sys.exit(f"{args.target} has no sample {wanted!r}: list the samples again")
    instructions, source = Path(job["harness"], "AGENTS.md"), Path(args.target.rsplit("@", 1)[0])
    reads_them = source.is_file() and "AGENTS.md" in source.read_text()
    if instructions.is_file() and not (args.no_instructions or reads_them):
        setup = task.setup if isinstance(task.setup, list) else [task.setup] if task.setup else []
        task.setup = [instruct(instructions.read_text()), *setup]

    # The gateway has retried already, and harness-evolve does the repeats.
    [log] = inspect_ai.eval(
        inspect_ai.task_with(task, model=model),
        epochs=1,
        max_retries=0,
        display="none",
        log_dir=job["scratch"],
    )
    if log.error or not log.samples or log.samples[0].error:
        error = log.error or (log.samples[0].error if log.samples else None)
        sys.exit(error.traceback if error else f"the evaluation ended as {log.status}")
    sample = log.samples[0]
    metrics = dict(figures(sample))
    # If the first scorer gives no number, the second must not take its place.
    first = next(iter(sample.scores or {}), "")
    name = args.score or next((key for key in metrics if key.split(".")[0] == first), first)
    if name not in metrics:
        sys.exit(f"{name!r} gave no number: choose one of {list(metrics)} with --score")

    # Without these, the gateway's record is the trajectory.
    write_atif = getattr(inspect_ai.log, "write_atif", None)
    written = write_atif(log.location, job["scratch"]) if write_atif else []
    documents = [json.loads(Path(path).read_text()) for path in written if path.endswith(".json")]
    return {
        "score": metrics[name],
        "metrics": metrics,
        "feedback": feedback(sample),
        "output": sample.output.completion,
        "trajectory": next(iter(documents), None),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", help="file.py, or file.py@task")
    parser.add_argument("--list", action="store_true", help="print each sample as a line of JSON")
    parser.add_argument("--task-args", type=json.loads, default={}, metavar="JSON")
    parser.add_argument("--model", help="an openai/ or anthropic/ model, for that provider's API")
    parser.add_argument("--score", metavar="NAME", help="the scorer that counts; else the first")
    parser.add_argument("--no-instructions", action="store_true", help="add no AGENTS.md")
    args = parser.parse_args()
    with contextlib.redirect_stdout(sys.stderr):
        lines = list(cases(args)) if args.list else [run(args, json.load(sys.stdin))]
    for line in lines:
        print(json.dumps(line))


if __name__ == "__main__":
    main()
