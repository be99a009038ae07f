"""Measures a case under two builds in turn, so that both meet the same noise."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from cases import Measured
from results import Figure, Row
from rig import Failure, Rig


def joined(figures: Sequence[Figure | None]) -> Figure | None:
    values = [value for figure in figures if figure for value in figure.values]
    return replace(figures[0], values=values) if figures[0] else None


def merge(ours: list[Measured], others: list[Measured]) -> Measured:
    rows: list[Row] = []
    for index, first in enumerate(ours[0][0]):
        turns = [each[index] for each, _ in ours]
        rows.append(
            replace(
                first,
                ours=joined([row.ours for row in turns]) or first.ours,
                baseline=joined([row.baseline for row in turns]),
                other_build=joined([each[index].ours for each, _ in others]),
            )
        )
    return rows, {name: [one for _, each in ours for one in each[name]] for name in ours[0][1]}


def measure(rig: Rig, case: Callable[[], Measured]) -> Measured:
    """A case that looks worse gets as many repeats again, and is judged on all of them."""
    options = rig.options
    ours: list[Measured] = []
    others: list[Measured] = []
    sides = [(options.build, ours), (options.against or options.build, others)]
    try:
        for turn in range(2 * options.repeats):
            if turn == options.repeats and not any(row.is_worse for row in merge(ours, others)[0]):
                break
            rig.turns, rig.native_samples = range(turn, turn + 1), {}
            for rig.product, measured in sides[::-1] if turn % 2 else sides:
                measured.append(case())
    except Failure as failure:
        raise Failure(f"under {rig.product}: {failure}") from failure
    finally:
        rig.product, rig.turns, rig.native_samples = options.build, range(options.repeats), None
    return merge(ours, others)
