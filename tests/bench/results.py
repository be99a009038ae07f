"""The benchmark's rows, and their forms as text, Markdown and JSON."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from trial import Sample

Unit = Literal["s", "MB/s", "B", "MiB", "s/GiB", ""]
Comparison = Literal["ratio", "speed-up", "share", "excess", "added", "alone"]
PHASES = ("open", "write", "sync", "close", "total", "finalize")
# Worse beyond noise: by this much in the median, and in this share of all pairs of runs.
LEAST_CHANGE, LEAST_PAIRS = 0.1, 0.9


@dataclass(frozen=True)
class Figure:
    values: Sequence[float]
    unit: Unit = "s"

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    def brief(self) -> str:
        return self.format(self.median) + self.suffix()

    def suffix(self) -> str:
        return " ms" if self.unit == "s" and self.median < 1 else f" {self.unit}".rstrip()

    def format(self, value: float) -> str:
        value *= 1000 if self.suffix() == " ms" else 1
        return f"{value:.0f}" if value >= 100 else f"{value:.3g}"

    def __str__(self) -> str:
        low, high = self.format(min(self.values)), self.format(max(self.values))
        return self.brief() + (f" ({low}–{high})" if len(self.values) > 1 else "")


def seconds(samples: Sequence[Sample], key: str, per: float = 1) -> Figure:
    return Figure([sample[key] / per for sample in samples])


@dataclass(frozen=True)
class Row:
    """Spillway's figure beside its baseline's. Their medians are compared."""

    measure: str
    ours: Figure
    baseline: Figure | None = None
    baseline_name: str = "native"
    comparison: Comparison = "ratio"
    at_most: float | None = None
    at_least: float | None = None
    charted: bool = False
    other_build: Figure | None = None  # what `ours` is under --against

    @property
    def is_worse(self) -> bool:
        if not self.other_build:
            return False
        more, less = self.ours, self.other_build
        if self.ours.unit == "MB/s":
            more, less = less, more
        pairs = [one > other for one in more.values for other in less.values]
        return more.median > less.median * (1 + LEAST_CHANGE) and (
            statistics.mean(pairs) >= LEAST_PAIRS
        )

    @property
    def result(self) -> float:
        ours = self.ours.median
        if self.baseline is None:
            return ours
        baseline = self.baseline.median
        if self.comparison == "added":
            return ours - baseline
        if self.comparison == "speed-up":
            return baseline / max(ours, 1e-9)
        return ours / max(baseline, 1e-9) - (1 if self.comparison == "excess" else 0)

    def describe(self, value: float) -> str:
        return {
            "ratio": f"{value:.2f}×",
            "speed-up": f"{value:.1f}× faster" if value >= 1 else f"{value:.2f}× as fast",
            "share": f"{value:.1%}",
            "excess": f"{value:+.1%}",
            "added": f"{value * 1000:+.1f} ms",
            "alone": Figure([value], self.ours.unit).brief(),
        }[self.comparison]

    @property
    def target(self) -> str:
        if self.at_most is not None:
            return f"≤ {self.describe(self.at_most)}"
        return "" if self.at_least is None else f"≥ {self.describe(self.at_least)}"

    @property
    def verdict(self) -> str:
        if self.at_most is not None:
            return "met" if self.result <= self.at_most else "missed"
        if self.at_least is not None:
            return "met" if self.result >= self.at_least else "missed"
        return ""


@dataclass
class Outcome:
    group: str
    case: str
    rows: list[Row] = field(default_factory=list)
    samples: Mapping[str, list[Sample]] = field(default_factory=dict)
    skipped: str = ""
    failed: str = ""


def phase_lines(outcome: Outcome) -> list[list[str]]:
    return [
        [name, *(seconds(samples, phase).brief() for phase in PHASES)]
        for name, samples in outcome.samples.items()
        if "total" in samples[0]
    ]


def as_text(outcome: Outcome) -> str:
    lines = [f"{outcome.group}: {outcome.case}"]
    if outcome.skipped or outcome.failed:
        lines.append(
            f"  FAILED: {outcome.failed}" if outcome.failed else f"  skipped: {outcome.skipped}"
        )
    phases = phase_lines(outcome)
    for name, *cells in [["", *PHASES], *phases] if phases else []:
        lines.append(f"  {name:<28}" + "".join(f"{cell:>11}" for cell in cells))
    for row in outcome.rows:
        against = f", {row.baseline_name} {row.baseline}: {row.describe(row.result)}"
        target = f"  [{row.target}: {row.verdict}]" if row.target else ""
        lines.append(f"  {row.measure}: {row.ours}{against if row.baseline else ''}{target}")
        if row.other_build:
            lines.append(f"    the other build: {row.other_build}{'  [WORSE]' * row.is_worse}")
    return "\n".join(lines)


def beside_other_build(outcomes: Sequence[Outcome]) -> list[str]:
    rows = [(outcome, row) for outcome in outcomes for row in outcome.rows if row.other_build]
    worse = [
        f"- {outcome.group}, {outcome.case}. {row.measure}: {row.ours}, against {row.other_build}"
        for outcome, row in rows
        if row.is_worse
    ]
    count = f"{len(worse)} of {len(rows)} rows are worse than the other build's beyond noise."
    return [count, *worse, ""] if rows else []


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    lines = [header, ["---"] * len(header), *rows]
    return ["| " + " | ".join(cells) + " |" for cells in lines] + [""]


def as_markdown(setup: Mapping[str, str], outcomes: Sequence[Outcome]) -> str:
    lines = [f"- {key.capitalize()}: {value}" for key, value in setup.items()] + [""]
    lines += beside_other_build(outcomes)
    measures: dict[str, list[list[str]]] = {}
    for outcome in outcomes:
        for row in outcome.rows:
            baseline = f"{row.baseline_name}: {row.baseline}" if row.baseline else ""
            verdict = "**missed**" if row.verdict == "missed" else row.verdict
            measures.setdefault(row.measure, []).append(
                [
                    outcome.case,
                    str(row.ours),
                    baseline,
                    row.describe(row.result),
                    row.target,
                    verdict,
                ]
            )
    for measure, rows in measures.items():
        lines += [f"### {measure}", ""]
        lines += table(["Case", "Spillway", "Baseline", "Result", "Target", "Verdict"], rows)
    absent = [
        f"- {outcome.group}, {outcome.case}: {'FAILED' if outcome.failed else outcome.skipped}"
        for outcome in outcomes
        if outcome.skipped or outcome.failed
    ]
    return "\n".join(lines + (["### Not measured", "", *absent, ""] if absent else []))


def as_json(setup: Mapping[str, str], outcomes: Sequence[Outcome]) -> dict[str, Any]:
    def figure(of: Figure | None) -> dict[str, Any] | None:
        return {"median": of.median, "values": of.values, "unit": of.unit} if of else None

    def entry(row: Row) -> dict[str, Any]:
        return {
            "measure": row.measure,
            "spillway": figure(row.ours),
            "baseline": figure(row.baseline),
            "baseline_name": row.baseline_name if row.baseline else None,
            "comparison": row.comparison,
            "result": row.result,
            "target": row.target or None,
            "verdict": row.verdict or None,
            "other_build": figure(row.other_build),
            "worse": row.is_worse if row.other_build else None,
        }

    cases = [
        {
            "group": outcome.group,
            "case": outcome.case,
            "skipped": outcome.skipped or None,
            "failed": outcome.failed or None,
            "rows": [entry(row) for row in outcome.rows],
            "samples": outcome.samples,
        }
        for outcome in outcomes
    ]
    return {"setup": setup, "cases": cases}
