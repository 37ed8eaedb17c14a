"""Every method that the arena can exercise, at one budget and in the same worlds."""

from statistics import mean

from suites.gain import Gains, with_mean
from suites.matches import Match, play_all, report_seeds
from suites.options import Options
from suites.tables import points, points_with_error, print_table

DEFAULT = "triage"
# The others need an optimizer model, a second model, code, skills or several files.
METHODS = (
    DEFAULT,
    "triage+first-signal",
    "triage+contrast",
    "triage+parallel-edits",
    "triage+no-change",
    "paper",
    "paper+no-change",
    "paper+shared-first+strict-gain",
    "autosaddler",
    "darwinx",
    "gui-harvest",
    "harness-s",
    "riseharness",
    "self-harness",
)
KINDS = ("plain", "noisy", "treacherous")
SEEDS = 8
BUDGET = 2000


def run(options: Options) -> None:
    """The presets and stages beside the default policy, at equal budgets."""
    kinds, seeds = options.kinds or KINDS, report_seeds(options.seeds or SEEDS)
    methods = [DEFAULT, options.policy] if options.policy else METHODS
    for budget in options.budgets or [BUDGET]:
        trials = [(m, k, s) for s in seeds for k in kinds for m in methods]
        matches = {trial: Match("ours", *trial, budget) for trial in trials}
        outcomes = play_all(options, list(matches.values()))
        unfinished = {match.seed for match in matches.values() if match not in outcomes}
        finished = [seed for seed in seeds if seed not in unfinished]
        if not finished:
            continue
        gains: dict[str, Gains] = {
            m: with_mean({k: [outcomes[matches[m, k, s]].gain for s in finished] for k in kinds})
            for m in methods
        }
        rows = []
        for method, own in gains.items():
            pairs = zip(own["**mean**"], gains[DEFAULT]["**mean**"], strict=True)
            lead = "" if method == DEFAULT else points_with_error([a - b for a, b in pairs])
            spent = mean(run.cost for match, run in outcomes.items() if match.setting == method)
            rows.append([f"`{method}`", *map(points, own.values()), lead, f"{spent:,.0f}"])
        title = f"True gain in points at {budget:,} (simulated, {len(finished)} seeds)"
        print_table(title, ["Method", *kinds, "Mean", "Against the default", "Spent"], rows)
