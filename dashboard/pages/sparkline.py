"""A count over commits, as the points of a small SVG line."""

from typing import NamedTuple

_WIDTH, _HEIGHT, _MARGIN = 200, 36, 2


class Sparkline(NamedTuple):
    points: str
    change: int
    commits: int


def sparkline(values: list[int]) -> Sparkline | None:
    if len(values) < 2:
        return None
    step, scale = _WIDTH / len(values), (_HEIGHT - 2 * _MARGIN) / max(*values, 1)
    corners = (
        f"{(n + side) * step:.1f},{_HEIGHT - _MARGIN - value * scale:.1f}"
        for n, value in enumerate(values)
        for side in (0, 1)
    )
    return Sparkline(" ".join(corners), values[-1] - values[0], len(values))
