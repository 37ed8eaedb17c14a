"""How often a run changes the harness in worlds where no change helps."""

from suites.matches import Match, play_all, report_seeds
from suites.options import Options
from suites.tables import print_table

RUNS = 200
BUDGET = 2000


def run(options: Options) -> None:
    """False promotions where no edit helps."""
    budgets, seeds = options.budgets or [BUDGET], report_seeds(options.seeds or RUNS)
    matches = [Match("ours", options.policy, "futile", s, b) for s in seeds for b in budgets]
    outcomes = play_all(options, matches)
    rows = [
        [f"{budget:,}", len(runs), sum(r.changed for r in runs), f"{max(r.cost for r in runs):,}"]
        for budget in budgets
        if (runs := [run for match, run in outcomes.items() if match.budget == budget])
    ]
    header = ["Budget", "Runs", "Changed the harness", "Most spent"]
    print_table("Futile worlds (simulated)", header, rows)
