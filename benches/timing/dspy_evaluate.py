"""Times DSPy's Evaluate, without its import or its set-up, and prints the result as JSON.

usage: dspy_evaluate.py URL MODEL TASKS THREADS
"""

import json
import os
import sys
import time
from pathlib import Path

# Or it fetches a list of prices from the internet.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

import dspy


def main(url: str, model: str, tasks: str, threads: str) -> None:
    dspy.configure_cache(enable_disk_cache=False, enable_memory_cache=False)
    lm = dspy.LM(f"openai/{model}", model_type="chat", api_base=url, api_key="none", cache=False)
    dspy.configure(lm=lm, disable_history=True)
    instructions = Path("harness/AGENTS.md").read_text()
    program = dspy.Predict(dspy.Signature("input -> expected", instructions))
    rows = map(json.loads, Path(tasks).read_text().splitlines())
    examples = [dspy.Example(**row).with_inputs("input") for row in rows]
    evaluate = dspy.Evaluate(
        devset=examples,
        metric=lambda example, prediction: example.expected == prediction.expected,
        num_threads=int(threads),
        max_errors=1,
    )
    # The first call loads more modules.
    program(input=examples[0].input)
    start = time.monotonic()
    score = evaluate(program).score / 100
    print(json.dumps({"seconds": time.monotonic() - start, "score": score}))


if __name__ == "__main__":
    main(*sys.argv[1:])
