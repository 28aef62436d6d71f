"""Writing names beside points, where they cover least."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from cogfit.report.marks import literal
from cogfit.results import Points

FONT_SIZE = 7
DIRECTIONS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))
GAPS = (4, 11, 20)
"""Distances to try between a point and its name, in points. Beyond the first, a line joins them."""


def place_names(ax: Axes, layers: Sequence[Points]) -> None:
    """Call once the layout is settled: positions are chosen in pixels."""
    named = [
        (name, (x, y))
        for layer in layers
        for name, x, y in zip(layer.names, layer.x, layer.y, strict=False)
        if name and np.isfinite([x, y]).all()
    ]
    if not named:
        return
    points = [xy for layer in layers for xy in zip(layer.x, layer.y, strict=True)]
    curves = [line.get_xydata() for line in ax.lines if line.get_transform() is ax.transData]
    dots = ax.transData.transform(np.concatenate([points, *curves]))
    pixels = ax.figure.dpi / 72
    legend = ax.get_legend()
    taken = [legend.get_window_extent()] if legend else []
    for name, point in named:
        probe = ax.text(0, 0, literal(name, 40), fontsize=FONT_SIZE)
        half = np.array(probe.get_window_extent().size) / 2
        probe.remove()
        anchor = ax.transData.transform(point)
        centres = {
            (gap, way): anchor + np.multiply(way, gap * pixels + half) for gap in GAPS for way in DIRECTIONS
        }
        boxes = {key: Bbox([centre - half, centre + half]) for key, centre in centres.items()}
        costs = {key: _cost(box, ax.bbox, taken, dots) + 0.1 * key[0] for key, box in boxes.items()}
        gap, way = min(costs, key=costs.__getitem__)
        taken.append(boxes[gap, way])
        ax.annotate(
            literal(name, 40),
            point,
            xytext=(way[0] * gap, way[1] * gap),
            textcoords="offset points",
            ha=("center", "left", "right")[way[0]],
            va=("center", "bottom", "top")[way[1]],
            fontsize=FONT_SIZE,
            bbox={"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 0.5},
            arrowprops={"arrowstyle": "-", "color": "#777777", "lw": 0.5, "shrinkA": 0}
            if gap > GAPS[0]
            else None,
        )


def _cost(box: Bbox, frame: Bbox, taken: list[Bbox], dots: np.ndarray) -> float:
    outside = np.maximum(np.subtract([frame.min, box.max], [box.min, frame.max]), 0).sum()
    return float(2 * outside + 30 * box.count_overlaps(taken) + min(box.padded(2).count_contains(dots), 10))
