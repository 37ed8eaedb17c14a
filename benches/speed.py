#!/usr/bin/env python3
"""What harness-evolve costs beside its model, as Markdown tables. docs/speed.md has the method."""

import argparse
from pathlib import Path

from timing import against_dspy, commands, growth, on_a_cluster, steps

PARTS = {
    "dspy": against_dspy.report,
    "growth": growth.report,
    "steps": steps.report,
    "commands": commands.report,
    "api": on_a_cluster.report_interface,
    "cluster": on_a_cluster.report_load,
    "executors": on_a_cluster.report_executors,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of harness-evolve")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), metavar="PART")
    args = parser.parse_args()
    for part in args.only:
        PARTS[part](args.binary.resolve())


if __name__ == "__main__":
    main()
