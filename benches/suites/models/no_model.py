"""Baselines that answer from the labelled tasks alone."""

import math
import re
from collections import Counter
from collections.abc import Callable

from suites.project import Task

Predictor = Callable[[str], str]


def commonest_label(solved: list[Task]) -> Predictor:
    [(label, _)] = Counter(task["expected"] for task in solved).most_common(1)
    return lambda _: label


def features(text: str) -> Counter[str]:
    words = re.findall(r"\w+", text.lower())
    trigrams = [f"#{f' {word} '[i : i + 3]}" for word in words for i in range(len(word))]
    return Counter(words + trigrams)


def nearest_neighbour(solved: list[Task]) -> Predictor:
    """The label of the most similar task, by the cosine of TF-IDF over words and trigrams."""
    tasks_with = Counter(feature for task in solved for feature in features(task["input"]))

    def unit_vector(text: str) -> dict[str, float]:
        weights = {
            feature: count * (1 + math.log((1 + len(solved)) / (1 + tasks_with[feature])))
            for feature, count in features(text).items()
        }
        length = math.hypot(*weights.values())
        return {feature: weight / length for feature, weight in weights.items()}

    vectors = [unit_vector(task["input"]) for task in solved]

    def predict(text: str) -> str:
        query = unit_vector(text)
        cosines = [sum(w * vector.get(f, 0) for f, w in query.items()) for vector in vectors]
        return solved[cosines.index(max(cosines))]["expected"]

    return predict
