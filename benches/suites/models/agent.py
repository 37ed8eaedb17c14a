"""The agent, scorer and budget that every column shares."""

from suites.models.sets import TaskSet
from suites.project import MODEL, Project, Tables

BUDGET = 480  # in rollouts; a quarter of it just pays for our final test
AGENT = {"local": MODEL, "max_output_tokens": 32}
SPLITS = ("train", "validation", "test")


def lay_out(project: Project, tasks: TaskSet, changes: Tables | None = None) -> None:
    """Writes the bare harness, the tasks and the settings, with `changes` replacing tables."""
    project.write("harness/AGENTS.md", tasks.instruction)
    for split in SPLITS:
        project.write_tasks(f"{split}.jsonl", getattr(tasks, split))
    shared: Tables = {
        "tasks": {split: f"{split}.jsonl" for split in SPLITS},
        "models.agent": AGENT,
        "scorer": tasks.scorer,
        "budget": {"rollouts": BUDGET},
    }
    project.write_settings({**shared, **(changes or {})})


def held_out_score(project: Project, harness: str = "harness") -> float:
    return float(project.result("eval", harness, "--split", "test")["evaluation"]["score"])
