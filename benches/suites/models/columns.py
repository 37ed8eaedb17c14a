"""The methods that are compared. Each is given a project with the bare harness."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import mean

from suites.models import gepa_search
from suites.models.agent import AGENT, BUDGET, held_out_score, lay_out
from suites.models.no_model import Predictor, commonest_label, nearest_neighbour
from suites.models.sets import TEST_TASKS, TaskSet
from suites.project import Project, Tables, Task, toml

VOTES = BUDGET // TEST_TASKS  # the budget goes on samples, as there is no search
VOTING_TEMPERATURE = 0.7
SECOND = AGENT | {"local": "HuggingFaceTB/SmolLM2-360M-Instruct"}


@dataclass(frozen=True)
class Entry:
    score: float
    note: str = ""


def bare(project: Project, tasks: TaskSet) -> Entry:
    return Entry(held_out_score(project))


def majority_vote(project: Project, tasks: TaskSet) -> Entry:
    lay_out(project, tasks, {"models.agent": AGENT | {"temperature": VOTING_TEMPERATURE}})
    project.write("harness/agent.toml", toml({"extract": tasks.answer_pattern, "votes": VOTES}))
    return Entry(held_out_score(project))


def without_model(fit: Callable[[list[Task]], Predictor], _: Project, tasks: TaskSet) -> Entry:
    """These answer with a bare label, which the scorers pass just when it is the expected one."""
    predict = fit(tasks.train)
    return Entry(mean(predict(task["input"]) == task["expected"] for task in tasks.test))


def gepa(project: Project, tasks: TaskSet) -> Entry:
    found = gepa_search.search(project, tasks)
    project.write("harness/AGENTS.md", found.instruction)
    note = f"{found.rollouts} rollouts, {found.accepted} of {found.proposals} proposals accepted"
    return Entry(held_out_score(project), note)


def ours(changes: Tables, project: Project, tasks: TaskSet) -> Entry:
    """Scores the harness that the run hands back: the original, unless a gain was proved."""
    lay_out(project, tasks, changes)
    run = project.result("run", "--out", "out")
    patches, test = run["patches"], run["test"]
    kept = f"{patches['kept']} of {patches['tried']} patches kept"
    note = f"{run['spent']['rollouts']} rollouts, {kept}, `{run['verdict']}`"
    if test and run["verdict"] != "improved":
        note += f" (the finalist scored {test['evolved']:.0%})"
    return Entry(held_out_score(project, "out/harness"), note)


COLUMNS: dict[str, Callable[[Project, TaskSet], Entry]] = {
    "bare": bare,
    "vote": majority_vote,
    "commonest": partial(without_model, commonest_label),
    "nearest": partial(without_model, nearest_neighbour),
    "gepa": gepa,
    "paper": partial(ours, {"search": {"policy": "paper"}}),
    "darwinx": partial(ours, {"search": {"policy": "darwinx"}}),
    "mad-rsi": partial(
        ours, {"models.second": SECOND, "search": {"policy": "mad-rsi", "models": ["second"]}}
    ),
    "default": partial(ours, {}),
}
