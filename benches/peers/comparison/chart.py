"""The targets as an SVG: a bar for each ratio, on a logarithmic axis around the peer's cost."""

import math
from collections.abc import Iterable
from html import escape

from .verdicts import Verdict

# Middle tones on no background, which read on a white page and on a dark one.
INK, HOLDS, MISSED = "#747d87", "#2f81d6", "#d4620f"
WIDTH, ROW, TOP = 780, 24, 84
LEFT, RIGHT = 270, 650
MOST_GRID_LINES = 8


def text(x: float, y: float, content: str, anchor: str = "start", colour: str = INK) -> str:
    return (
        f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(content)}</text>'
    )


def upright(x: float, top: float, bottom: float, width: float) -> str:
    return f'<path d="M{x:.1f} {top}V{bottom}" stroke="{INK}" stroke-width="{width}"/>'


def diamond(x: float, y: float) -> str:
    return f'<path d="M{x:.1f} {y - 8}l5 8l-5 8l-5 -8z" fill="#fff" stroke="#444"/>'


def chart(verdicts: Iterable[Verdict]) -> str:
    bars = [(it, it.ratio) for it in verdicts if it.ratio and it.ratio > 0]
    powers = [math.log2(value) for it, ratio in bars for value in (ratio, it.limit)]
    low, high = math.floor(min([-1, *powers])), math.ceil(max([1, *powers]))
    bottom = TOP + ROW * len(bars)

    def x(ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log2(ratio) - low) / (high - low)

    title = "phaseloop's cost over the peer's: left of 1, phaseloop is cheaper"
    parts = [
        f"<title>{title}</title>",
        f'<g font-size="16" font-weight="bold">{text(10, 24, title)}</g>',
    ]
    parts += [
        diamond(15, 44),
        text(28, 48, "the target, which holds if the bar ends on it or to its left"),
    ]
    step = math.ceil((high - low) / MOST_GRID_LINES)
    for power in range(low + -low % step, high + 1, step):
        at = x(2**power)
        parts.append(upright(at, TOP - 4, bottom, 1.5 if power == 0 else 0.3))
        parts.append(text(at, TOP - 10, f"1/{2**-power}" if power < 0 else str(2**power), "middle"))
    for row, (verdict, ratio) in enumerate(bars):
        middle = TOP + ROW * row + ROW // 2
        colour, word = (HOLDS, "holds") if verdict.holds else (MISSED, "missed")
        start, end = sorted([x(1), x(ratio)])
        parts += [
            text(10, middle + 4, verdict.label),
            text(155, middle + 4, verdict.peer),
            f'<rect x="{start:.1f}" y="{middle - 7}" width="{end - start:.1f}" height="14" fill="{colour}"/>',
            diamond(x(verdict.limit), middle),
            text(RIGHT + 55, middle + 4, f"{ratio:.2f}", "end", colour),
            text(RIGHT + 65, middle + 4, word, "start", colour),
        ]
    size = f'width="{WIDTH}" height="{bottom + 10}" viewBox="0 0 {WIDTH} {bottom + 10}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])
