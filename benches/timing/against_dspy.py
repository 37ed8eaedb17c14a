"""`eval` beside DSPy's Evaluate: the same tasks, the same mock, in turns."""

import importlib.metadata
import importlib.util
import json
import math
import shutil
import sys
from pathlib import Path
from statistics import median

from . import mock, process, project, tables, tickets

# Six in ten are train tasks, which are the ones evaluated.
TASKS, ROLLOUTS = 5_000, 3_000
THREADS = [1, 2, 4, 16, 64]
ROUNDS = 3


def report(binary: Path) -> None:
    if not importlib.util.find_spec("dspy"):
        print("DSPy is not installed, so `eval` is not compared with it.\n")
        return
    with mock.serving(in_the_form_asked_for) as model, project.create(binary, model, TASKS) as job:
        threads = min(THREADS, key=lambda count: dspy(job, model, "validation", count)[0])
        rounds = [(ours(job), dspy(job, model, "train", threads)) for _ in range(ROUNDS)]
    if not all(math.isclose(own[1], other[1], abs_tol=1e-3) for own, other in rounds):
        sys.exit(f"the two did not give the same score: {rounds}")
    own, other = (median(seconds for seconds, _ in side) for side in zip(*rounds, strict=True))
    names = ["`eval`", f"DSPy {importlib.metadata.version('dspy')}, `num_threads={threads}`"]
    tables.show(
        f"{ROLLOUTS:,} rollouts beside DSPy's Evaluate",
        ["Program", "Time", "Rollouts a second", "Times DSPy's rate"],
        (
            [name, tables.duration(seconds), f"{ROLLOUTS / seconds:,.0f}", f"{other / seconds:.1f}"]
            for name, seconds in zip(names, [own, other], strict=True)
        ),
    )


def in_the_form_asked_for(request: str) -> str:
    reply = tickets.reply(request)
    return f"<expected>{reply}</expected>" if "<expected>" in request else reply


def ours(job: project.Project) -> tuple[float, float]:
    """The seconds that the whole process takes with nothing stored, and the score."""
    finished = job.run("eval --split train --json")
    shutil.rmtree(job.folder / ".harness-evolve")
    return finished.seconds, json.loads(finished.output)["evaluation"]["score"]


def dspy(job: project.Project, model: mock.Mock, split: str, threads: int) -> tuple[float, float]:
    script = Path(__file__).with_name("dspy_evaluate.py")
    arguments = [model.url, mock.MODEL, f"{split}.jsonl", str(threads)]
    result = json.loads(process.run([sys.executable, script, *arguments], job.folder).output)
    return result["seconds"], result["score"]
