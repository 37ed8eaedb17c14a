"""GEPA as a contestant, with concurrent evaluation.

usage: python -m arena.gepa_contestant default|tuned|parallel
"""

import json
import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast
from urllib.request import urlopen

import gepa.api
from gepa.core.adapter import EvaluationBatch
from gepa.proposer.reflective_mutation.reflection_lm import ReflectionProposal
from gepa.strategies.proposal_sampling import PxNSampling

from arena.contest import Contestant
from arena.server import SLOTS

TUNED: dict[str, Any] = {
    "reflection_minibatch_size": 20,
    "candidate_selection_strategy": "current_best",
}
PARALLEL = {"sampling_strategy": PxNSampling(2, 2)}
SETTINGS: dict[str, dict[str, Any]] = {"default": {}, "tuned": TUNED, "parallel": PARALLEL}
NO_LOGGER: Any = SimpleNamespace(log=lambda _: None)

Task = dict[str, str]
Candidate = dict[str, str]
Dataset = dict[str, list[dict[str, str]]]
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


@dataclass
class Adapter:
    """GEPA's adapter and its reflection strategy, both answered by the arena."""

    call: Callable[[str, dict[str, Any] | None], Any]
    map_rollouts: Map = map
    map_batches: Map = map
    propose_new_texts = None

    def evaluate(
        self, batch: list[Task], candidate: Candidate, capture_traces: bool = False
    ) -> EvaluationBatch[str, str]:
        def run(task: Task) -> str:
            system = {"role": "system", "content": candidate["harness"]}
            body = {"messages": [system, {"role": "user", "content": task["input"]}]}
            return str(self.call("/v1/chat/completions", body)["choices"][0]["message"]["content"])

        replies = list(self.map_rollouts(run, batch))
        scores = [float(t["expected"] in reply) for t, reply in zip(batch, replies, strict=True)]
        return EvaluationBatch(outputs=replies, scores=scores, trajectories=replies)

    def batch_evaluate(self, items: list[tuple[Candidate, list[Task]]]) -> list[Any]:
        return list(self.map_batches(lambda item: self.evaluate(item[1], item[0]), items))

    def make_reflective_dataset(
        self, candidate: Candidate, batch: EvaluationBatch[str, str], names: list[str]
    ) -> Dataset:
        return {"harness": [{"trace": trace} for trace in batch.outputs]}

    def reflect(
        self, candidate: Candidate, dataset: Dataset, names: list[str]
    ) -> tuple[ReflectionProposal, object]:
        evidence = "\n".join(row["trace"] for row in dataset["harness"])
        edited = self.call("/propose", {"harness": candidate["harness"], "evidence": evidence})
        return ReflectionProposal(new_texts=edited), self

    def reflect_many(self, jobs: list[Any]) -> list[Any]:
        return list(self.map_batches(lambda job: self.reflect(*job), jobs))


def optimize(adapter: Adapter, setting: str, folder: Path, budget: int) -> None:
    def tasks(split: str) -> list[Task]:
        return [json.loads(line) for line in (folder / f"{split}.jsonl").read_text().splitlines()]

    result: Any = gepa.api.optimize(
        {"harness": (folder / "harness/AGENTS.md").read_text()},
        trainset=tasks("train") + tasks("test"),  # GEPA holds no test split back
        valset=tasks("validation"),
        adapter=cast(Any, adapter),
        reflection_strategy=cast(Any, adapter),
        stop_callbacks=lambda _: adapter.call("/", None)["cost"] >= budget,
        logger=NO_LOGGER,
        **SETTINGS[setting],
    )
    (folder / "result/AGENTS.md").write_text(result.best_candidate["harness"])


def in_process(setting: str) -> Contestant:
    """The same search with direct calls, one at a time: cheap and repeatable, but no timing."""
    return lambda arena, folder, budget: optimize(Adapter(arena.call), setting, folder, budget)


def call_over_http(path: str, request: dict[str, Any] | None) -> dict[str, Any]:
    body = json.dumps(request).encode() if request else None
    with urlopen(os.environ["ARENA_URL"] + path, body) as reply:
        return dict(json.load(reply))


def main() -> None:
    adapter = Adapter(call_over_http, ThreadPoolExecutor(SLOTS).map, ThreadPoolExecutor(8).map)
    optimize(adapter, sys.argv[1], Path(os.environ["ARENA_DIR"]), int(os.environ["ARENA_BUDGET"]))


if __name__ == "__main__":
    main()
