"""Runs in the arena, for the suites that are simulated."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from arena import gepa_contestant
from arena.contest import Contestant, Outcome, command, play
from arena.world import KINDS
from suites.log import Log
from suites.options import Options

FIRST_SEED = 1000  # policies are tuned on the seeds below
BUDGETS = (1000, 2000, 4000)
IMPROVABLE_KINDS = tuple(kind for kind in KINDS if kind != "futile")


@dataclass(frozen=True)
class Match:
    """One contestant in one world."""

    program: str  # "ours" or "gepa"
    setting: str | None  # GEPA's setting, or our policy if it is not the default
    kind: str
    seed: int
    budget: int
    latency: float = 0.0


def report_seeds(count: int) -> range:
    return range(FIRST_SEED, FIRST_SEED + count)


def contestant(options: Options, match: Match) -> Contestant:
    setting = [match.setting] if match.setting else []
    if match.program == "ours":
        binary = str(options.binary)
        return command(sys.executable, "-m", "arena.evolve_contestant", binary, *setting)
    if match.latency:
        return command(sys.executable, "-m", "arena.gepa_contestant", *setting)
    return gepa_contestant.in_process(*setting)


def play_match(options: Options, match: Match) -> Outcome:
    kind = KINDS[match.kind]
    return play(contestant(options, match), kind, match.seed, match.budget, match.latency)


def play_all(
    options: Options, matches: Sequence[Match], default_jobs: int | None = None
) -> dict[Match, Outcome]:
    return Log(options, "arena", Match, Outcome).complete(matches, play_match, default_jobs)
