"""GEPA on a real model. Its calls go through our binary, for the very same engine and scorer."""

import json
from dataclasses import dataclass, replace
from typing import Any, cast

import gepa.api
from gepa.core.adapter import EvaluationBatch

from arena.gepa_contestant import NO_LOGGER, TUNED, Candidate, Dataset
from suites.models.agent import AGENT, BUDGET, lay_out
from suites.models.sets import TaskSet
from suites.project import Project, Task

# Repeats of a candidate are free, so they end at as many proposals as the budget could try.
MAX_PROPOSALS = BUDGET // TUNED["reflection_minibatch_size"]
# Sampled, because the greedy reply of so small a model can be an empty code block.
REFLECTION = AGENT | {"max_output_tokens": 256, "temperature": 0.7}

# What GEPA's own default adapter shows the reflection model of one rollout.
Record = dict[str, str]


class Adapter:
    """Runs candidates with `eval`. As in our search, a repeated rollout is free."""

    propose_new_texts = None

    def __init__(self, project: Project, tasks: TaskSet) -> None:
        self.project = project
        self.rollouts: dict[tuple[str, str], tuple[float, Record]] = {}
        lay_out(project, tasks, {"tasks": {"path": "batch.jsonl", "test": "none"}})

    def roll_out(self, instruction: str, batch: list[Task]) -> None:
        self.project.write("harness/AGENTS.md", instruction)
        self.project.write_tasks("batch.jsonl", batch)
        run = self.project.result("eval", "--split", "train", "--fresh")["run"]
        for trajectory in map(json.loads, self.project.output("export", run).splitlines()):
            question = next(s["message"] for s in trajectory["steps"] if s["source"] == "user")
            extra = trajectory["extra"]
            score, fault = extra["score"]["value"], extra["score"].get("feedback")
            verdict = "correct" if score else f"incorrect: {fault}"
            feedback = f"The response is {verdict}. The correct answer is '{extra['expected']}'."
            record = {
                "Inputs": question,
                "Generated Outputs": extra["output"],
                "Feedback": feedback,
            }
            self.rollouts[instruction, question] = score, record

    def evaluate(
        self, batch: list[Task], candidate: Candidate, capture_traces: bool = False
    ) -> EvaluationBatch[Record, Record]:
        instruction = candidate["harness"]
        if new := [task for task in batch if (instruction, task["input"]) not in self.rollouts]:
            self.roll_out(instruction, new)
        scores, records = zip(*(self.rollouts[instruction, t["input"]] for t in batch), strict=True)
        return EvaluationBatch(list(records), list(scores), list(records))

    def make_reflective_dataset(
        self, candidate: Candidate, batch: EvaluationBatch[Record, Record], names: list[str]
    ) -> Dataset:
        return {"harness": batch.outputs}


class ReflectionModel:
    """The agent's model, with room for a longer reply."""

    def __init__(self, project: Project, tasks: TaskSet) -> None:
        self.project = project
        self.calls = 0
        lay_out(project, tasks, {"models.agent": REFLECTION})
        project.write("harness/AGENTS.md", "You are a helpful assistant.\n")

    def __call__(self, prompt: str) -> str:
        self.calls += 1
        try:
            return self.project.output("agent", stdin=prompt)
        except RuntimeError as error:
            # GEPA would swallow an exception, and our fault would pass for its poor score.
            raise SystemExit(error) from error


@dataclass(frozen=True)
class Search:
    instruction: str
    rollouts: int
    proposals: int
    accepted: int


def search(project: Project, tasks: TaskSet) -> Search:
    adapter = Adapter(replace(project, folder=project.folder / "rollouts"), tasks)
    reflection = ReflectionModel(replace(project, folder=project.folder / "reflection"), tasks)
    result: Any = gepa.api.optimize(
        {"harness": tasks.instruction},
        trainset=tasks.train,
        valset=tasks.validation,
        adapter=cast(Any, adapter),
        reflection_lm=cast(Any, reflection),
        stop_callbacks=lambda _: (
            len(adapter.rollouts) >= BUDGET or reflection.calls >= MAX_PROPOSALS
        ),
        logger=NO_LOGGER,
        **TUNED,
    )
    best, accepted = result.best_candidate["harness"], len(result.candidates) - 1
    return Search(best, len(adapter.rollouts), reflection.calls, accepted)
