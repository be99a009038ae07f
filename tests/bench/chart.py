"""The headline rows as an SVG bar chart. Each measure has its own linear scale, from zero."""

from __future__ import annotations

from collections.abc import Sequence
from xml.sax.saxutils import escape

from results import Figure, Outcome, Row

WIDTH, LEFT, BARS, BAR = 900, 310, 370, 12
OURS, BASELINE, INK = "#1668b3", "#b4b9c0", "#1c1e21"


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words.replace("`", ""))}</text>'


def bar(y: float, figure: Figure, scale: float, colour: str, note: str) -> list[str]:
    low, high = (LEFT + value * scale for value in (min(figure.values), max(figure.values)))
    width = max(figure.median * scale, 1)
    return [
        f'<rect x="{LEFT}" y="{y}" width="{width:.1f}" height="{BAR}" fill="{colour}"/>',
        f'<path d="M{low:.1f} {y + BAR / 2}H{high:.1f}" stroke="{INK}"/>',
        text(high + 6, y + BAR - 2, f"{figure.brief()}  {note}", 'font-size="11"'),
    ]


def as_svg(outcomes: Sequence[Outcome]) -> str:
    rows = [(outcome.case, row) for outcome in outcomes for row in outcome.rows if row.baseline]
    panels: dict[str, list[tuple[str, Row]]] = {}
    for case, row in [pair for pair in rows if pair[1].charted] or rows:
        panels.setdefault(row.measure, []).append((case, row))
    parts = [text(12, 22, "Blue: Spillway. Grey: its baseline. Bars are medians, lines the range.")]
    y = 30
    for measure, members in panels.items():
        y += 26
        parts.append(text(12, y, measure, 'font-weight="bold" font-size="14"'))
        y += 10
        figures = [figure for _, row in members for figure in (row.ours, row.baseline) if figure]
        scale = BARS / max(1e-9, *(max(figure.values) for figure in figures))
        for case, row in members:
            parts.append(text(LEFT - 8, y + BAR + 4, case, 'text-anchor="end"'))
            if row.baseline:
                parts += bar(y, row.baseline, scale, BASELINE, row.baseline_name)
            parts += bar(y + BAR + 1, row.ours, scale, OURS, f"({row.describe(row.result)})")
            y += 2 * BAR + 9
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 10}" '
        f'viewBox="0 0 {WIDTH} {y + 10}" font-family="sans-serif" font-size="12" fill="{INK}">'
    )
    background = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([head, "<title>Spillway benchmark</title>", background, *parts, "</svg>", ""])
