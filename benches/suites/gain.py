"""Our true gain at a budget against GEPA's at twice that, in the same worlds."""

from collections.abc import Sequence
from statistics import mean

from suites import gepa_gains
from suites.matches import BUDGETS, IMPROVABLE_KINDS, Match, play_all
from suites.options import Options
from suites.tables import points, points_with_error, print_table

# For each kind, the gain in each seed's world.
Gains = dict[str, list[float]]


def better_gepa(kinds: Sequence[str], seeds: Sequence[int], budget: int) -> Gains:
    """In each kind, the gains of whichever setting did better on these very seeds."""
    stored = gepa_gains.load()

    def gains(kind: str, setting: str) -> list[float]:
        return [stored[Match("gepa", setting, kind, seed, budget)] for seed in seeds]

    return {kind: max((gains(kind, s) for s in gepa_gains.SETTINGS), key=mean) for kind in kinds}


def with_mean(gains: Gains) -> Gains:
    """The kinds of one seed share their random numbers, so they are averaged seed by seed."""
    return gains | {"**mean**": [mean(of_seed) for of_seed in zip(*gains.values(), strict=True)]}


def print_comparison(title: str, budget: int, ours: Gains, seeds: Sequence[int]) -> None:
    header = ["Kind", f"Ours at {budget:,}"]
    rows = {kind: [kind, points(gains)] for kind, gains in with_mean(ours).items()}
    for theirs in sorted({2 * budget, 2 * max(BUDGETS)}):
        header += [f"GEPA at {theirs:,}", "Our lead"]
        gepa = with_mean(better_gepa(list(ours), seeds, theirs))
        for kind, gains in with_mean(ours).items():
            leads = [a - b for a, b in zip(gains, gepa[kind], strict=True)]
            rows[kind] += [points(gepa[kind]), points_with_error(leads)]
    print_table(title, header, rows.values())


def run(options: Options) -> None:
    """True gain against GEPA's at twice the budget."""
    kinds, budgets = options.kinds or IMPROVABLE_KINDS, options.budgets or BUDGETS
    seeds = gepa_gains.SEEDS[: options.seeds]

    def match(kind: str, seed: int, budget: int) -> Match:
        return Match("ours", options.policy, kind, seed, budget)

    outcomes = play_all(options, [match(k, s, b) for s in seeds for b in budgets for k in kinds])
    for budget in budgets:
        finished = [s for s in seeds if all(match(k, s, budget) in outcomes for k in kinds)]
        if not finished:
            continue
        most_spent = max(run.cost for played, run in outcomes.items() if played.budget == budget)
        title = (
            f"True gain in points ± paired standard error (simulated, {len(finished)} seeds)."
            f" Most spent: {most_spent:,} of {budget:,}"
        )
        ours = {k: [outcomes[match(k, s, budget)].gain for s in finished] for k in kinds}
        print_comparison(title, budget, ours, finished)
