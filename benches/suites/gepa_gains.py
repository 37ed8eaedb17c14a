"""GEPA's true gains in the arena. They do not depend on our build, so they are kept in a file."""

import csv
from pathlib import Path

from suites.matches import BUDGETS, IMPROVABLE_KINDS, Match, play_all, report_seeds
from suites.options import Options
from suites.tables import points_with_error, print_table

FILE = Path(__file__).with_suffix(".csv")
SEEDS = report_seeds(20)
SETTINGS = ("default", "tuned")
COLUMNS = {f"{setting} {2 * b}": (setting, 2 * b) for b in BUDGETS for setting in SETTINGS}


def load() -> dict[Match, float]:
    with FILE.open(newline="") as file:
        return {
            Match("gepa", setting, row["kind"], int(row["seed"]), budget): float(row[column])
            for row in csv.DictReader(file)
            for column, (setting, budget) in COLUMNS.items()
        }


def regenerate(options: Options) -> None:
    rows = {
        (kind, seed): [Match("gepa", s, kind, seed, budget) for s, budget in COLUMNS.values()]
        for seed in SEEDS
        for kind in IMPROVABLE_KINDS
    }
    outcomes = play_all(options, [match for matches in rows.values() for match in matches])
    with FILE.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["kind", "seed", *COLUMNS])
        for world, matches in rows.items():
            writer.writerow([*world, *(f"{outcomes[match].gain:.5f}" for match in matches)])


def run(options: Options) -> None:
    """Regenerates GEPA's stored gains."""
    if not options.tabulate:
        regenerate(options)
    gains = load()

    def cell(kind: str, setting: str, budget: int) -> str:
        return points_with_error([gains[Match("gepa", setting, kind, s, budget)] for s in SEEDS])

    print_table(
        f"GEPA's true gain in points, by setting and budget (simulated, {len(SEEDS)} seeds)",
        ["Kind", *COLUMNS],
        (
            [kind, *(cell(kind, *column) for column in COLUMNS.values())]
            for kind in IMPROVABLE_KINDS
        ),
    )
