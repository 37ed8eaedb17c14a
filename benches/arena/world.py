"""A simulated agent and proposer whose true score is known exactly.

A harness is a text of rules. Each task hides a few pitfalls; a rule for a pitfall
helps, does nothing, or helps while breaking other tasks. Rollouts are noisy.
"""

import hashlib
import math
import random
import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

SEED_HARNESS = "Resolve the case and end with a line 'Answer: <code>'.\n"
METHODS = ("rechecking", "splitting", "rounding", "sorting", "quoting", "retrying")

CASE = re.compile(r"case-([0-9a-f]{8})")
RULE = re.compile(r"^Handle (\w+) by (\w+)\.$", re.MULTILINE)
MEMO = re.compile(r"^For .*case-([0-9a-f]{8}).* answer \w+\.$", re.MULTILINE)
STUMBLE = re.compile(r"stumbled on (\w+) in case-([0-9a-f]{8})")
MISLED = re.compile(r"misled by the rule on (\w+) in case-([0-9a-f]{8})")


@dataclass(frozen=True)
class Kind:
    """The parameters of a family of worlds."""

    train: int = 200
    validation: int = 100
    test: int = 200
    pitfalls: int = 24
    skew: float = 1.0  # Zipf exponent of the pitfalls' frequencies
    slip: float = 0.04  # chance of a failure that no rule prevents
    helpful: int = 2  # of the six methods for a pitfall
    harmful: int = 1
    harm_reach: float = 0.12  # share of all tasks that a harmful rule touches
    line_cost: float = 0.001  # added slip for each line of the harness
    memorise: float = 0.15  # chance that a proposal also writes down one task's answer
    murk: float = 0.0  # chance that a trace blames the wrong pitfall
    silent_harm: bool = False  # a trace never blames the rule that did the harm


KINDS = {
    "plain": Kind(),
    "noisy": Kind(slip=0.2),
    "longtail": Kind(pitfalls=60, skew=0.6),
    "treacherous": Kind(helpful=1, harmful=3, memorise=0.4),
    "murky": Kind(murk=0.4, silent_harm=True),
    "small": Kind(train=30, validation=20, test=30, pitfalls=8),
    "futile": Kind(helpful=0, harmful=0),  # no edit helps: any promotion is false
}


def unit(*key: object) -> float:
    """A number in [0, 1) that depends on the key alone."""
    digest = hashlib.blake2b(repr(key).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "big") / 2**64


class World:
    def __init__(self, kind: Kind, seed: int) -> None:
        self.kind, self.seed = kind, seed
        rng = random.Random(seed)
        self.names = [
            f"{rng.choice('bdgkmt')}{rng.choice('aeiou')}x{n}" for n in range(kind.pitfalls)
        ]
        self.weights = [(rank + 1) ** -kind.skew for rank in range(kind.pitfalls)]
        self.cure: dict[tuple[str, str], float] = {}
        self.harmful: set[tuple[str, str]] = set()
        for name in self.names:
            methods = rng.sample(METHODS, len(METHODS))
            for method in methods[: kind.helpful + kind.harmful]:
                self.cure[name, method] = rng.uniform(0.6, 1.0)
            self.harmful |= {(name, m) for m in methods[kind.helpful :][: kind.harmful]}

        def cases(count: int) -> list[str]:
            return [f"{rng.getrandbits(32):08x}" for _ in range(count)]

        self.splits = {s: cases(getattr(kind, s)) for s in ("train", "validation", "test")}
        self.population = cases(2000)
        self.traps = lru_cache(None)(self._traps)
        self.touches = lru_cache(None)(lambda case, rule: unit(seed, case, rule) < kind.harm_reach)

    def question(self, case: str) -> str:
        return f"Resolve case-{case} for the customer."

    def answer(self, case: str) -> str:
        return f"R{int(unit(self.seed, case) * 10**8):08d}"

    def _traps(self, case: str) -> dict[str, float]:
        """The case's pitfalls, each with the chance that it bites an unaided agent."""
        rng = random.Random(f"{self.seed}/{case}")
        drawn = rng.choices(self.names, self.weights, k=rng.choice((0, 1, 1, 2, 2)))
        return {name: rng.betavariate(1.2, 0.5) for name in drawn}

    def hazards(self, harness: str, case: str) -> list[tuple[str | None, float]]:
        """Each way to fail, in order: its symptom, if it has one, and its chance."""
        rules, memos, lines = parse(harness)
        if case in memos:
            return []
        found: list[tuple[str | None, float]] = [
            (f"stumbled on {name}", bite * (1 - self.cure.get((name, rules.get(name, "")), 0.0)))
            for name, bite in self.traps(case).items()
        ]
        found += [
            (None if self.kind.silent_harm else f"misled by the rule on {rule[0]}", 0.8)
            for rule in rules.items()
            if rule in self.harmful and self.touches(case, rule)
        ]
        return [*found, (None, min(1.0, self.kind.slip + self.kind.line_cost * lines))]

    def rollout(self, harness: str, case: str, rng: random.Random) -> str:
        """The agent's reply. Some failures blame a pitfall at random, as real traces mislead."""
        for symptom, chance in self.hazards(harness, case):
            if rng.random() < chance:
                if not symptom or (self.kind.murk and rng.random() < self.kind.murk):
                    symptom = f"stumbled on {rng.choice(self.names)}"
                return f"Note: {symptom} in case-{case}.\nAnswer: W{rng.randrange(10**8):08d}"
        return f"Note: all steps done.\nAnswer: {self.answer(case)}"

    def truth(self, harness: str) -> float:
        """The expected pass rate on 2,000 tasks that no optimizer sees."""
        return sum(
            math.prod(1 - chance for _, chance in self.hazards(harness, case))
            for case in self.population
        ) / len(self.population)

    def propose(self, harness: str, evidence: str, rng: random.Random) -> str:
        """Edit the rules for up to two of the failures in the evidence, likelier the commoner."""
        stumbles = sorted(set(STUMBLE.findall(evidence)))
        counts = Counter(("set", name) for name, _ in stumbles)
        counts.update(("drop", name) for name, _ in sorted(set(MISLED.findall(evidence))))
        lines = harness.splitlines()
        for _ in range(min(2, len(counts))):
            action, name = rng.choices(list(counts), list(counts.values()))[0]
            del counts[action, name]
            lines = [line for line in lines if not line.startswith(f"Handle {name} by ")]
            if action == "set":
                current = parse(harness)[0].get(name)
                method = rng.choice([m for m in METHODS if m != current])
                lines.append(f"Handle {name} by {method}.")
        if stumbles and rng.random() < self.kind.memorise:
            case = rng.choice(stumbles)[1]
            lines.append(f'For "{self.question(case)}" answer {self.answer(case)}.')
        return "\n".join(lines) + "\n"


@lru_cache(4096)
def parse(harness: str) -> tuple[dict[str, str], frozenset[str], int]:
    """A harness's rules, its memorised cases, and how many such lines it has."""
    rules, memos = RULE.findall(harness), MEMO.findall(harness)
    return dict(rules), frozenset(memos), len(rules) + len(memos)
