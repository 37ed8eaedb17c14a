"""Runs contestants on the same worlds and prints the true score of what each returns."""

import argparse
import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import mean, stdev

from arena.server import Arena
from arena.world import KINDS, SEED_HARNESS, Kind, World

# Given the arena, a folder and a budget, it writes result/AGENTS.md in that folder.
Contestant = Callable[[Arena, Path, int], None]


@dataclass(frozen=True)
class Outcome:
    gain: float
    changed: bool
    cost: int
    seconds: float


def lay_out(world: World, folder: Path) -> None:
    """Write the tasks and the starting harness."""
    for split, cases in world.splits.items():
        rows = ({"id": c, "input": world.question(c), "expected": world.answer(c)} for c in cases)
        (folder / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "harness").mkdir()
    (folder / "harness/AGENTS.md").write_text(SEED_HARNESS)
    (folder / "result").mkdir()


def command(*arguments: str) -> Contestant:
    """A program as a contestant. It learns of the arena from its environment."""

    def run(arena: Arena, folder: Path, budget: int) -> None:
        given = {"ARENA_URL": arena.url, "ARENA_DIR": str(folder), "ARENA_BUDGET": str(budget)}
        subprocess.run(arguments, env=os.environ | given, check=True, stdout=subprocess.DEVNULL)

    return run


def play(contestant: Contestant, kind: Kind, seed: int, budget: int, latency: float) -> Outcome:
    world = World(kind, seed)
    with Arena(world, latency) as arena, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lay_out(world, folder)
        contestant(arena, folder, budget)
        harness = (folder / "result/AGENTS.md").read_text()
    changed = harness != SEED_HARNESS
    return Outcome(
        gain=world.truth(harness) - world.truth(SEED_HARNESS) if changed else 0.0,
        changed=changed,
        cost=arena.cost,
        seconds=arena.last_call - arena.first_call,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contestants", nargs="+", metavar="NAME=COMMAND")
    parser.add_argument("--kinds", nargs="+", default=list(KINDS), choices=list(KINDS))
    parser.add_argument("--budgets", nargs="+", type=int, default=[2000, 4000])
    parser.add_argument("--seeds", type=int, default=12, help="worlds of each kind")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--latency", type=float, default=0.0, help="median seconds a rollout")
    parser.add_argument("--log", default=os.devnull, help="append each run as a JSON line")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    print("| kind | contestant | budget | most spent | true gain, points | changed | seconds |")
    print("|---|---|---|---|---|---|---|")
    for kind in args.kinds:
        for name, line in (c.split("=", 1) for c in args.contestants):
            contestant = command(*shlex.split(line))
            for budget in args.budgets:
                runs = [play(contestant, KINDS[kind], s, budget, args.latency) for s in seeds]
                with Path(args.log).open("a") as log:
                    for seed, run in zip(seeds, runs, strict=True):
                        row = {"kind": kind, "contestant": name, "budget": budget, "seed": seed}
                        print(json.dumps(row | asdict(run)), file=log)
                gains = [100 * run.gain for run in runs]
                error = stdev(gains) / len(gains) ** 0.5 if len(gains) > 1 else float("nan")
                print(
                    f"| {kind} | {name} | {budget} | {max(r.cost for r in runs)}"
                    f" | {mean(gains):+.1f} ± {error:.1f}"
                    f" | {sum(r.changed for r in runs)}/{len(runs)}"
                    f" | {mean(r.seconds for r in runs):.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
