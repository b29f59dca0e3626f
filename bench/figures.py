"""Samples taken in turn, the ratios between them, and the table that holds them to their goals."""

import math
import operator
import random
import statistics
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import TypeVar

T = TypeVar("T")


class Unavailable(Exception):
    """This machine cannot take the measurement; the text says why."""


@dataclass(frozen=True)
class Series:
    """One value a round, or the reason for none. Arithmetic pairs the values of each round."""

    values: tuple[float, ...] = ()
    missing: str = ""

    def _combine(self, other: "Series | float", how: Callable[[float, float], float]) -> "Series":
        if not isinstance(other, Series):
            other = Series((other,) * len(self.values))
        return Series(tuple(map(how, self.values, other.values)), self.missing or other.missing)

    def __truediv__(self, other: "Series | float") -> "Series":
        return self._combine(other, operator.truediv)

    def __sub__(self, other: "Series | float") -> "Series":
        return self._combine(other, operator.sub)

    def __mul__(self, other: "Series | float") -> "Series":
        return self._combine(other, operator.mul)

    def interval(self) -> tuple[float, float] | None:
        """Holds the true median with 95% confidence, whatever the distribution (the sign test)."""
        ordered, n = sorted(self.values), len(self.values)
        outside = [k for k in range(n) if sum(math.comb(n, i) for i in range(k + 1)) <= 2**n / 40]
        return (ordered[outside[-1]], ordered[-1 - outside[-1]]) if outside else None


def take_turns(rounds: int, runs: Mapping[str, Callable[[], T]]) -> dict[str, list[T] | str]:
    """Runs each once a round, in a new order, so that the machine's drift favours none."""
    results: dict[str, list[T] | str] = {name: [] for name in runs}
    for number in range(rounds):
        if sys.stderr.isatty():
            print(f"round {number + 1} of {rounds}", end="\r", file=sys.stderr)
        for name in random.sample(list(runs), len(runs)):
            if isinstance(taken := results[name], list):
                try:
                    taken.append(runs[name]())
                except Unavailable as reason:
                    results[name] = str(reason)
    if sys.stderr.isatty():
        print("\033[K", end="", file=sys.stderr, flush=True)
    return results


def series_of(taken: list[T] | str, pick: Callable[[T], float]) -> Series:
    return Series(missing=taken) if isinstance(taken, str) else Series(tuple(map(pick, taken)))


def interleave(rounds: int, runs: Mapping[str, Callable[[], float]]) -> dict[str, Series]:
    return {name: series_of(taken, float) for name, taken in take_turns(rounds, runs).items()}


def number(value: float) -> str:
    """Three significant digits, and no exponent."""
    if value == round(value) or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.{2 - math.floor(math.log10(abs(value)))}f}"


class Verdict(Enum):
    MET = "met"
    MISSED = "**missed**"
    INCONCLUSIVE = "inconclusive"
    NOT_JUDGED = ""


@dataclass(frozen=True)
class Row:
    what: str
    series: Series
    unit: str = ""
    at_most: float | None = None  # the goal, for the median
    exact: bool = False  # a size or a count of trials, taken once: it has no noise to allow for

    @property
    def verdict(self) -> Verdict:
        """Met or missed only when the whole interval is. Under six rounds give no interval."""
        if self.at_most is None or self.series.missing:
            return Verdict.NOT_JUDGED
        values = self.series.values
        bounds = (min(values), max(values)) if self.exact else self.series.interval()
        if bounds and bounds[1] <= self.at_most:
            return Verdict.MET
        return Verdict.MISSED if bounds and bounds[0] > self.at_most else Verdict.INCONCLUSIVE

    def spread(self) -> str:
        if bounds := self.series.interval():
            return f"{number(bounds[0])} to {number(bounds[1])}"
        return "" if self.exact else "too few rounds"

    def cells(self) -> list[str]:
        goal = "" if self.at_most is None else f"≤ {self.at_most:g} {self.unit}".strip()
        if self.series.missing:
            return [self.what, "not measured", self.series.missing, goal, ""]
        median = f"{number(statistics.median(self.series.values))} {self.unit}".strip()
        return [self.what, median, self.spread(), goal, self.verdict.value]


def markdown(rows: list[Row]) -> str:
    """A table that also lines up on a terminal."""
    table = [["", "Median", "95% interval", "Goal", ""], *(row.cells() for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*table)]
    table.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in table)
