"""How long a run takes when each call has a latency, beside GEPA at twice the budget."""

from statistics import mean

from arena.gepa_contestant import SETTINGS
from suites.matches import BUDGETS, Match, play_all, report_seeds
from suites.options import Options
from suites.tables import points, print_table

LATENCY = 0.1
SEEDS = 3
JOBS = 6  # these runs mostly sleep


def heat(options: Options, kind: str, seed: int, budget: int) -> list[Match]:
    """Our run and then each of GEPA's, in one world."""
    gepa = [Match("gepa", setting, kind, seed, 2 * budget, LATENCY) for setting in SETTINGS]
    return [Match("ours", options.policy, kind, seed, budget, LATENCY), *gepa]


def run(options: Options) -> None:
    """Seconds under latency against GEPA's at twice the budget."""
    kinds, budgets = options.kinds or ["plain"], options.budgets or BUDGETS
    heats = [
        heat(options, kind, seed, budget)
        for seed in report_seeds(options.seeds or SEEDS)
        for kind in kinds
        for budget in sorted(budgets, reverse=True)  # the longest first, to end together
    ]
    outcomes = play_all(options, [match for matches in heats for match in matches], JOBS)

    finished: dict[tuple[str, int], list[list[Match]]] = {}
    for matches in heats:
        if all(match in outcomes for match in matches):
            finished.setdefault((matches[0].kind, matches[0].budget), []).append(matches)

    rows = []
    for (kind, budget), of_seeds in sorted(finished.items()):
        by_contestant = zip(*of_seeds, strict=True)
        ours, *gepa = (mean(outcomes[m].seconds for m in matches) for matches in by_contestant)
        seconds = [f"{s:.1f}" for s in (ours, *gepa)]
        gain = points([outcomes[matches[0]].gain for matches in of_seeds])
        rows.append([kind, f"{budget:,}", len(of_seeds), *seconds, f"{ours / min(gepa):.2f}", gain])
    settings = [f"GEPA `{setting}` at 2B" for setting in SETTINGS]
    print_table(
        f"Seconds from the first call to the last, at {LATENCY} s a rollout (simulated)",
        ["Kind", "B", "Seeds", "Ours at B", *settings, "Ours ÷ fastest", "Our gain"],
        rows,
    )
