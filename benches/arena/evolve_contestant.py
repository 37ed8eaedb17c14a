"""harness-evolve as a contestant, through its public interface and default settings.

usage: python -m arena.evolve_contestant BINARY [POLICY[+STAGE...]]
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from arena.server import PROPOSAL_COST, SLOTS

URL, FOLDER = os.environ["ARENA_URL"], Path(os.environ["ARENA_DIR"])
script = str(Path(__file__).resolve().with_name("propose.py"))
# It needs no packages, so it starts outside any virtual environment and without `site`.
proposer = [str(Path(sys.executable).resolve()), "-IS", script, URL.rpartition(":")[2]]
method = ""
if len(sys.argv) > 2:
    policy, *stages = sys.argv[2].split("+")
    method = f'policy = "{policy}"\nstages = {json.dumps(stages)}'

(FOLDER / "evolve.toml").write_text(f"""
harness = "harness"

[tasks]
train = "train.jsonl"
validation = "validation.jsonl"
test = "test.jsonl"

[models.agent]
base_url = "{URL}/v1"
name = "arena"
concurrency = {SLOTS}
usd_per_call = 1

[scorer]
kind = "contains"

[proposer]
command = {json.dumps(proposer)}
usd_per_call = {PROPOSAL_COST}
read = {json.dumps([script])}

[search]
reference_attempts = 0  # the simulated agent learns nothing from being told the answer
{method}

[budget]
usd = {os.environ["ARENA_BUDGET"]}
""")
command = [sys.argv[1], "run", str(FOLDER / "evolve.toml"), "--json", "--out", str(FOLDER / "out")]
run = subprocess.run(command, check=False, capture_output=True, text=True)
if run.returncode:
    sys.exit(run.stderr)
shutil.copy(FOLDER / "out/harness/AGENTS.md", FOLDER / "result")
