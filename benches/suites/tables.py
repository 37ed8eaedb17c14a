"""Markdown tables, and the figures in their cells."""

from collections.abc import Iterable, Sequence
from statistics import mean, stdev


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)


def points(shares: Sequence[float]) -> str:
    return f"{100 * mean(shares):+.1f}"


def points_with_error(shares: Sequence[float]) -> str:
    """The mean and, given two values or more, its standard error."""
    if len(shares) < 2:
        return points(shares)
    return f"{points(shares)} ± {100 * stdev(shares) / len(shares) ** 0.5:.1f}"
