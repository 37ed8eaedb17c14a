"""The public task sets, each cut down to what a small model can run in minutes."""

import csv
import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from suites.project import Task

SEED = 0
TEST_TASKS = 60
VALIDATION_TASKS = 40
INTENTS = 10
TASKS_PER_INTENT = 25


@dataclass(frozen=True)
class TaskSet:
    instruction: str
    scorer: dict[str, object]
    answer_pattern: str  # finds the answer in a reply, so that replies can be counted as votes
    tasks: list[Task]  # in random order

    @property
    def test(self) -> list[Task]:
        return self.tasks[:TEST_TASKS]

    @property
    def validation(self) -> list[Task]:
        return self.tasks[TEST_TASKS:][:VALIDATION_TASKS]

    @property
    def train(self) -> list[Task]:
        return self.tasks[TEST_TASKS + VALIDATION_TASKS :]


def shuffled(answers: dict[str, str]) -> list[Task]:
    tasks = [{"input": question, "expected": answer} for question, answer in answers.items()]
    return random.Random(SEED).sample(tasks, len(tasks))


def classification(instruction: str, labels: list[str], tasks: list[Task]) -> TaskSet:
    pattern = rf"(?i)\b(?:{'|'.join(labels)})\b"
    return TaskSet(instruction, {"kind": "choice", "choices": labels}, pattern, tasks)


def banking77(data: Path) -> TaskSet:
    messages: dict[str, list[str]] = {}
    with (data / "banking77/train.csv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            messages.setdefault(row["category"], []).append(row["text"].strip())
    rng = random.Random(SEED)
    intents = sorted(rng.sample(sorted(messages), INTENTS))
    answers = {
        m: intent for intent in intents for m in rng.sample(messages[intent], TASKS_PER_INTENT)
    }
    listed = "".join(f"- {intent}\n" for intent in intents)
    instruction = (
        f"Choose the intent of a bank customer's message.\n\n{listed}\n"
        "Reply with the name of the intent and nothing else.\n"
    )
    return classification(instruction, intents, shuffled(answers))


def bbh_tasks(data: Path, name: str) -> list[Task]:
    examples = json.loads((data / f"bbh/{name}.json").read_text())["examples"]
    return shuffled({example["input"]: example["target"] for example in examples})


def boolean_expressions(data: Path) -> TaskSet:
    instruction = "Evaluate the Boolean expression. Reply with True or False and nothing else.\n"
    return classification(instruction, ["True", "False"], bbh_tasks(data, "boolean_expressions"))


def object_counting(data: Path) -> TaskSet:
    instruction = "Count the objects that are asked about. Reply with a number and nothing else.\n"
    return TaskSet(instruction, {"kind": "number"}, r"\d+", bbh_tasks(data, "object_counting"))


SETS: dict[str, Callable[[Path], TaskSet]] = {
    load.__name__: load for load in (banking77, boolean_expressions, object_counting)
}
