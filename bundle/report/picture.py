"""Where the boxes and arrows of the graph go: layers from the top down, with few crossings."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from evidence.wording import clipped

MOST_BOXES = 150
MOST_ARROWS = 400
"""A larger picture would be unreadable, so the page lists the steps without one."""

HEIGHT, LAYER, GAP, MARGIN = 46, 88, 22, 14
LONGEST_LABEL = 27
_SWEEPS = 6


class Box(NamedTuple):
    title: str
    caption: str
    style: str
    step: str | None
    is_folded: bool
    after: list[int]
    """The boxes that feed it, by position. One that comes later closes a loop of steps."""


class Placed(NamedTuple):
    box: Box
    x: int
    y: int
    width: int


class Picture(NamedTuple):
    width: int
    height: int
    boxes: list[Placed]
    arrows: list[str]
    """SVG paths."""


def draw(boxes: Sequence[Box]) -> Picture | None:
    edges = [(start, end) for end, box in enumerate(boxes) for start in box.after if start != end]
    if not boxes or len(boxes) > MOST_BOXES or len(edges) > MOST_ARROWS:
        return None
    boxes = [
        box._replace(title=clipped(box.title, LONGEST_LABEL), caption=clipped(box.caption, LONGEST_LABEL))
        for box in boxes
    ]
    forward = sorted({(min(edge), max(edge)) for edge in edges})
    layer = _layers(len(boxes), forward)
    widths = [max(104, round(max(len(box.title) * 8.6, len(box.caption) * 6.7)) + 26) for box in boxes]
    # An arrow that skips layers gets a point in each, which takes room as a box does.
    routes = {}
    for start, end in forward:
        between = range(layer[start] + 1, layer[end])
        routes[start, end] = [start, *range(len(layer), len(layer) + len(between)), end]
        layer += between
        widths += [0] * len(between)
    links = [link for route in routes.values() for link in pairwise(route)]
    xs, left = [0] * len(layer), MARGIN
    for part in _connected(len(layer), links):
        centres = _centres(part, layer, widths, links)
        shift = left - min(x - widths[point] / 2 for point, x in centres.items())
        for point, x in centres.items():
            xs[point] = round(x + shift)
        left = max(xs[point] + widths[point] // 2 for point in part) + 2 * GAP
    ys = [MARGIN + depth * LAYER for depth in layer]
    return Picture(
        width=max(x + width // 2 for x, width in zip(xs, widths, strict=True)) + MARGIN,
        height=max(ys) + HEIGHT + MARGIN,
        boxes=[Placed(box, xs[n] - widths[n] // 2, ys[n], widths[n]) for n, box in enumerate(boxes)],
        arrows=[_arrow(routes[min(edge), max(edge)], edge[0] > edge[1], xs, ys, widths) for edge in edges],
    )


def _layers(total: int, forward: Sequence[tuple[int, int]]) -> list[int]:
    """As high as each can be; then a box that nothing feeds comes down to just above its first use."""
    layer = [0] * total
    for start, end in sorted(forward, key=lambda edge: edge[1]):
        layer[end] = max(layer[end], layer[start] + 1)
    for root in {start for start, _ in forward} - {end for _, end in forward}:
        layer[root] = min(layer[end] for start, end in forward if start == root) - 1
    return layer


def _connected(total: int, links: Sequence[tuple[int, int]]) -> list[list[int]]:
    """The parts of the graph that no arrow joins, the largest first. They are set side by side."""
    part_of = [[point] for point in range(total)]
    for start, end in links:
        smaller, larger = sorted((part_of[start], part_of[end]), key=len)
        if smaller is not larger:
            larger += smaller
            for point in smaller:
                part_of[point] = larger
    return sorted((sorted(part) for at, part in enumerate(part_of) if part[0] == at), key=len, reverse=True)


def _centres(
    part: Sequence[int], layer: Sequence[int], widths: Sequence[int], links: Sequence[tuple[int, int]]
) -> dict[int, float]:
    above, below, rows = defaultdict(list), defaultdict(list), defaultdict(list)
    for start, end in links:
        above[end].append(start)
        below[start].append(end)
    for point in part:
        rows[layer[point]].append(point)
    xs = dict.fromkeys(part, 0.0)
    downwards = [rows[depth] for depth in sorted(rows)]
    for _ in range(_SWEEPS):
        for neighbours, order in ((above, downwards), (below, downwards[::-1])):
            for row in order:
                wanted = {p: fmean(xs[n] for n in neighbours[p]) if neighbours[p] else xs[p] for p in row}
                row.sort(key=wanted.__getitem__)
                for point, x in zip(row, _spread(row, wanted, widths), strict=True):
                    xs[point] = x
    return xs


def _spread(row: Sequence[int], wanted: Mapping[int, float], widths: Sequence[int]) -> list[float]:
    """As near to where each wants to be as their order and widths allow, by pooling those that collide."""
    offsets = [0.0]
    for one, other in pairwise(row):
        offsets.append(offsets[-1] + (widths[one] + widths[other]) / 2 + GAP)
    pools: list[tuple[float, int]] = []
    for point, offset in zip(row, offsets, strict=True):
        total, size = wanted[point] - offset, 1
        while pools and pools[-1][0] / pools[-1][1] > total / size:
            earlier = pools.pop()
            total, size = total + earlier[0], size + earlier[1]
        pools.append((total, size))
    shifts = [total / size for total, size in pools for _ in range(size)]
    return [shift + offset for shift, offset in zip(shifts, offsets, strict=True)]


def _arrow(route: list[int], is_upward: bool, xs: list[int], ys: list[int], widths: list[int]) -> str:
    def towards(box: int, other: int) -> int:
        """Arrows meet a box on the side that they come from, so that their heads stay apart."""
        reach = widths[box] // 2 - 16
        return xs[box] + max(-reach, min(reach, (xs[other] - xs[box]) // 4)) + 10 * is_upward

    first, *between, last = route
    points = [(towards(first, route[1]), ys[first] + HEIGHT + 2 * is_upward)]
    points += [(xs[point], ys[point] + rise) for point in between for rise in (0, HEIGHT)]
    points.append((towards(last, route[-2]), ys[last] - 2))
    points = points[::-1] if is_upward else points
    (end_x, end_y), straight = points[-1], -8 if is_upward else 8
    points[-1] = (end_x, end_y - straight)
    curves = (
        f"C{x1} {(y1 + y2) // 2} {x2} {(y1 + y2) // 2} {x2} {y2}" for (x1, y1), (x2, y2) in pairwise(points)
    )
    return f"M{points[0][0]} {points[0][1]}{''.join(curves)}V{end_y}"
