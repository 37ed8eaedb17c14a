"""Runs a folder of Harbor tasks for harness-evolve, one trial at a time.

The agent gets the harness's AGENTS.md after the task's instruction, and its skills.
"""

import argparse
import asyncio
import contextlib
import json
import os
import subprocess
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from harbor.models.task.task import Task
from harbor.models.trial.config import TrialConfig
from harbor.models.trial.error_policy import ERROR_POLICIES

Json = dict[str, Any]
DEFAULT_AGENT = "terminus-2"
# It waits for a line. If its input ends without one, it removes the trial's containers.
SWEEPER = """exec 3<&0; (read -r _ <&3 || docker compose ls --all --quiet --filter "name=$0" |
    xargs -I{} docker compose --project-name {} down --volumes --timeout 0) &"""


def outage(cause: str) -> NoReturn:
    print(cause, file=sys.stderr)
    sys.exit(75)


@contextlib.contextmanager
def swept(trial_name: str) -> Iterator[None]:
    """An interrupted run kills this script, and Harbor would leave its containers running."""
    watched, held = os.pipe()
    subprocess.run(
        ["sh", "-c", SWEEPER, trial_name],
        cwd="/",  # It outlives this folder.
        stdin=watched,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        check=True,
    )
    yield
    os.write(held, b"done\n")


def task_folders(target: Path) -> dict[str, Path]:
    found = [*target.glob("task.toml")] or sorted(target.glob("*/task.toml"))
    if not found:
        sys.exit(f"{target} holds no Harbor task: name the folder that holds the tasks' folders")
    return {file.parent.resolve().name: file.parent for file in found}


def instruction(folder: Path) -> str:
    task = Task(folder)
    steps = [task.step_instruction(step.name) for step in task.config.steps or []]
    return "\n\n".join(steps) or str(task.instruction)


def configure(args: argparse.Namespace, job: Json, folder: Path) -> TrialConfig:
    config: Json = json.loads(args.config.read_text()) if args.config else {}
    agent = config.setdefault("agent", {})
    if "import_path" not in agent and agent.setdefault("name", DEFAULT_AGENT) == DEFAULT_AGENT:
        agent.setdefault("kwargs", {}).setdefault("record_terminal_session", False)
    # LiteLLM finds the gateway through OPENAI_BASE_URL.
    agent.setdefault("model_name", f"openai/{job['gateway']['model']}")
    harness = Path(job["harness"])
    if not args.no_instructions:
        skills = sorted(str(file.parent) for file in harness.rglob("SKILL.md"))
        agent.setdefault("skills", []).extend(skills)
        texts = [file.read_text() for file in harness.glob("AGENTS.md")]
        config.setdefault("extra_instructions", []).extend(filter(str.strip, texts))
    name = f"evolve-{uuid.uuid4().hex[:16]}"
    place = {"task": {"path": folder}, "trials_dir": job["scratch"], "trial_name": name}
    return TrialConfig.model_validate(config | place)


async def run(args: argparse.Namespace, job: Json) -> Json:
    # These take seconds to import, and listing needs neither.
    from harbor.agents.installed.base import BaseInstalledAgent
    from harbor.trial.trial import Trial

    # The project's copy has links in place of large files, and Docker does not follow those.
    folder = task_folders(job["project"] / args.target).get(str(job["task"]["id"]))
    if folder is None:
        sys.exit(f"{args.target} has no task {job['task']['id']!r}: list the tasks again")
    trial = await Trial.create(configure(args, job, folder))
    if isinstance(trial.agent, BaseInstalledAgent) and not trial.config.agent.model_api_key_name:
        sys.exit(
            "this agent runs inside the container, out of the gateway's reach: "
            "give it a model_name, base_url and model_api_key_name in --config"
        )
    with swept(trial.config.trial_name):
        result = await trial.run()

    notes = []
    for error in result.recorded_exceptions():
        notes.append(f"{error.exception_type}: {error.exception_message}")
        # Harbor counts an error that it does not know against the agent. We do not.
        if error.exception_type not in ERROR_POLICIES or not error.policy.has_valid_reward:
            (outage if error.policy.should_retry else sys.exit)(notes[-1])
    rewards = (result.verifier_result and result.verifier_result.rewards) or {}
    name = next(iter(rewards)) if len(rewards) == 1 and not args.score else args.score or "reward"
    if name not in rewards:
        sys.exit(f"the verifier gave no {name!r}: choose one of {list(rewards)} with --score")

    logs = trial.paths.trial_dir
    for file in sorted(logs.glob("**/verifier/test-stdout.txt")):
        notes.append(file.read_text(errors="replace")[-4000:])
    return {
        "score": rewards[name],
        "metrics": rewards,
        "feedback": "\n".join(notes).strip() or None,
        "trajectory": trajectory(logs, [step.step_name for step in result.step_results or []]),
    }


def trajectory(logs: Path, step_names: list[str]) -> Json | None:
    """A task of several steps has a trajectory for each."""
    folders = [logs / "steps" / name for name in step_names] or [logs]
    files = [folder / "agent/trajectory.json" for folder in folders]
    parts: list[Json] = [json.loads(file.read_text()) for file in files if file.is_file()]
    steps = [step for part in parts for step in part["steps"]]
    numbered = [step | {"step_id": number} for number, step in enumerate(steps, 1)]
    return parts[0] | {"steps": numbered} if parts else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", type=Path, help="a folder of tasks, or one task's folder")
    parser.add_argument("--list", action="store_true", help="print each task as a line of JSON")
    parser.add_argument("--config", type=Path, help="a Harbor trial config, as JSON")
    parser.add_argument("--score", metavar="NAME", help="the reward that is the score")
    parser.add_argument("--no-instructions", action="store_true", help="add no AGENTS.md or skill")
    args = parser.parse_args()
    if args.list:
        for name, folder in task_folders(args.target).items():
            print(json.dumps({"id": name, "input": instruction(folder)}))
        return
    with contextlib.redirect_stdout(sys.stderr):
        result = asyncio.run(run(args, json.load(sys.stdin)))
    print(json.dumps(result))


if __name__ == "__main__":
    main()
