"""Runs a promptfoo config for harness-evolve, one test at a time.

The harness's AGENTS.md goes in front of each prompt, unless the config names it.
Options that this script does not know go to `promptfoo eval`.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

Json = dict[str, Any]
SUITE_FILE = "HARNESS_EVOLVE_SUITE_FILE"
SOME_TESTS_FAILED = 100
# A result's `failureReason` when no assertion is the cause.
ERROR = 2
CHAT_PROMPT = re.compile(r"\s*(\[\s*\{|- role:)")


def evaluate(config: Path, options: list[str], env: dict[str, str]) -> tuple[int, str]:
    """Returns promptfoo's exit status and all that it printed."""
    program = shutil.which("promptfoo", path=f"node_modules/.bin{os.pathsep}{os.environ['PATH']}")
    if program is None:
        sys.exit("cannot find promptfoo: run `npm install promptfoo`")
    quiet = ["--no-cache", "--no-write", "--no-share", "--no-table", "--no-progress-bar"]
    offline = {"PROMPTFOO_DISABLE_TELEMETRY": "1", "PROMPTFOO_DISABLE_UPDATE": "1"}
    ended = subprocess.run(
        [program, "eval", "--config", str(config), *quiet, *options],
        env={**offline, **env, **os.environ},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    return ended.returncode, ended.stdout


def save_suite(hook: str, context: Json) -> None:
    """promptfoo calls this once it has loaded the tests. The error stops it before it runs any."""
    if hook == "beforeAll":
        Path(os.environ[SUITE_FILE]).write_text(json.dumps(context["suite"]))
        raise RuntimeError("the tests are listed")


def cases(config: Path, options: list[str]) -> list[Json]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "suite.json")
        hook = ["--extension", f"file://{Path(__file__).resolve()}:save_suite"]
        env = {SUITE_FILE: str(file), "OPENAI_API_KEY": "unused", "ANTHROPIC_API_KEY": "unused"}
        _, said = evaluate(config, [*options, *hook], env | {"PROMPTFOO_PYTHON": sys.executable})
        if not file.exists():
            sys.exit(f"promptfoo could not load {config}:\n{said}")
        suite = json.loads(file.read_text())
    if suite.get("scenarios") or not suite.get("tests"):
        sys.exit(f"{config} must list its cases under `tests`, with no `scenarios`")
    return [{"id": str(at), "input": text_of(test)} for at, test in enumerate(suite["tests"])]


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def text_of(test: Json) -> str:
    lines = [f"{name}: {as_text(value)}" for name, value in test.get("vars", {}).items()]
    return "\n".join(lines) or as_text(test.get("description") or test)


def run(args: argparse.Namespace, options: list[str], job: Json) -> Json:
    index, out = int(job["task"]["id"]), Path(job["scratch"], "results.json")
    options = [*options, "--filter-range", f"{index}:{index + 1}", "--output", str(out)]
    file, prefix = Path(job["harness"], "AGENTS.md"), ""
    if file.is_file() and not (args.no_instructions or "AGENTS.md" in args.target.read_text()):
        prefix = file.read_text() + "\n\n"
        # promptfoo renders the prefix as a template, which this leaves as it is.
        options += ["--prompt-prefix", prefix.replace("{", '{{ "{" }}')]
    status, said = evaluate(args.target, options, {})
    if status not in (0, SOME_TESTS_FAILED) or not out.exists():
        sys.exit(f"promptfoo failed:\n{said}")

    results: list[Json] = json.loads(out.read_text())["results"]["results"]
    if not results:
        sys.exit(f"{args.target} has no test {index}: list the tests again")
    for result in results:
        if result["failureReason"] == ERROR:
            print(result.get("error"), file=sys.stderr)
            sys.exit(75)
        if prefix.strip():
            _, found, rest = result["prompt"]["raw"].partition(prefix.strip())
            if not found or CHAT_PROMPT.match(rest):
                sys.exit(
                    "AGENTS.md cannot go in front of a chat prompt, or of the config's own prefix: "
                    "load it in the config, as a variable with a file:// value"
                )
    return summary(results)


def summary(results: list[Json]) -> Json:
    """A test has a result for each prompt and provider. They count equally."""
    figures = defaultdict(list)
    for result in results:
        for name, value in {"pass": result["success"], **result.get("namedScores", {})}.items():
            figures[name].append(value)
    grades = [result.get("gradingResult") or {} for result in results]
    checks = [check for grade in grades for check in grade.get("componentResults") or [grade]]
    reasons = [check["reason"] for check in checks if check.get("pass") is False]
    worst = min(results, key=lambda result: result["score"])
    return {
        "score": fmean(result["score"] for result in results),
        "metrics": {name: fmean(values) for name, values in figures.items()},
        "feedback": "\n".join(reasons) or None,
        "output": as_text((worst.get("response") or {}).get("output", "")),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("target", type=Path, help="promptfooconfig.yaml")
    parser.add_argument("--list", action="store_true", help="print each test as a line of JSON")
    parser.add_argument("--no-instructions", action="store_true", help="add no AGENTS.md")
    args, options = parser.parse_known_args()
    lines = cases(args.target, options) if args.list else [run(args, options, json.load(sys.stdin))]
    for line in lines:
        print(json.dumps(line))


if __name__ == "__main__":
    main()
