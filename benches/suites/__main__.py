"""The command line of `benches/run`."""

import argparse
from pathlib import Path

from suites import engine, gain, gepa_gains, methods, quickstart, speed, trust, waiting
from suites.matches import BUDGETS, IMPROVABLE_KINDS
from suites.models import table as models
from suites.models.columns import COLUMNS
from suites.models.sets import SETS
from suites.options import Options

SUITES = {
    "gain": gain.run,
    "trust": trust.run,
    "time": waiting.run,
    "methods": methods.run,
    "speed": speed.run,
    "models": models.run,
    "engine": engine.run,
    "quickstart": quickstart.run,
    "gepa": gepa_gains.run,
}
DEFAULT_SUITES = ["gain", "trust", "time", "speed", "quickstart"]


def absolute(path: str) -> Path:
    return Path(path).resolve()


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="benches/run",
        description="suites:\n" + "\n".join(f"  {n:12}{run.__doc__}" for n, run in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"by default {', '.join(DEFAULT_SUITES)}")
    add("--binary", type=absolute, required=True, help=argparse.SUPPRESS)
    add("--logs", type=absolute, required=True, metavar="DIR", help=argparse.SUPPRESS)
    add("--jobs", type=int, metavar="N", help="runs at once")
    add("--tabulate", action="store_true", help="print what the log has, and run nothing")

    add = parser.add_argument_group("gain, trust, time and methods").add_argument
    add("--policy", metavar="POLICY[+STAGE...]", help="in place of the default policy")
    add("--seeds", type=int, metavar="N", help="how many worlds of each kind")
    add("--kinds", nargs="+", choices=IMPROVABLE_KINDS, metavar="KIND", help="%(choices)s")
    add("--budgets", nargs="+", type=int, choices=BUDGETS, metavar="B", help="%(choices)s")

    add = parser.add_argument_group("models").add_argument
    add("--data", type=absolute, metavar="DIR", help="the folder of public task sets")
    add("--sets", nargs="+", choices=SETS, metavar="SET", help="%(choices)s")
    add("--columns", nargs="+", choices=COLUMNS, metavar="COLUMN", help="%(choices)s")

    add = parser.add_argument_group("engine").add_argument
    add("--llama-url", metavar="URL", help="the base URL of llama-server with the same model")
    return parser


def main() -> None:
    parser = command_line()
    arguments = vars(parser.parse_args())
    names = arguments.pop("suites") or DEFAULT_SUITES
    if unknown := [name for name in names if name not in SUITES]:
        parser.error(f"there is no suite `{unknown[0]}`; the suites are {', '.join(SUITES)}")
    for name in names:
        SUITES[name](Options(**arguments))


if __name__ == "__main__":
    main()
