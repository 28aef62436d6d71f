"""How each kind of layer is drawn, and where names go beside points."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.transforms import Bbox

from cogfit.results import Estimates, Heatmap, Line, Points, Rule
from cogfit.results.charts import Layer

GREY = "#8a8a8a"
MOST_NAMED_CELLS = 40
MOST_VECTOR_POINTS = 1000


def literal(text: str, longest: int = 44) -> str:
    """Text that fits in a figure, and holds neither mathematics nor the control characters that SVG
    forbids."""
    text = re.sub(r"[\x00-\x1f\x7f\ufffe\uffff]", " ", text)
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return text.replace("$", r"\$") if rcParams["text.parse_math"] else text


def draw_layer(ax: Axes, layer: Layer) -> dict[str, Any]:
    """Draw the layer and return its legend entry, if it has one."""
    if isinstance(layer, Heatmap):
        _heatmap(ax, layer)
        return {}
    if isinstance(layer, Estimates):
        return _estimates(ax, layer)
    color = _color(layer.color)
    handle: Any
    match layer:
        case Line():
            (handle,) = ax.plot(layer.x, layer.y, color=color, linestyle=layer.style)
        case Rule():
            if not np.isfinite(layer.at):
                return {}
            rule = ax.axvline if layer.axis == "x" else ax.axhline
            handle = rule(layer.at, color=color, linewidth=1, linestyle="dashed", zorder=1.5)
        case Points():
            handle = _points(ax, layer, color)
    return {literal(layer.label, 60): handle} if layer.label else {}


def _color(position: int | None) -> str:
    return GREY if position is None else to_hex(f"C{position}")


def _points(ax: Axes, layer: Points, color: str) -> Any:
    if layer.low:
        ax.vlines(layer.x, layer.low, layer.high, color=color, linewidth=1)
    count = len(layer.x)
    size, alpha = (20, 0.9) if count <= 80 else (10, 0.6) if count <= 600 else (4, 0.35)
    return ax.scatter(
        layer.x,
        layer.y,
        s=size,
        color=color,
        alpha=alpha,
        linewidths=0,
        zorder=3,
        rasterized=count > MOST_VECTOR_POINTS,
    )


def _estimates(ax: Axes, layer: Estimates) -> dict[str, Any]:
    rows = np.arange(len(layer.names))
    colors = [_color(position) for position in layer.colors or [0] * len(rows)]
    if layer.low:
        ax.hlines(rows, layer.low, layer.high, colors=colors)
    ax.scatter(layer.estimate, rows, c=colors, s=26, zorder=3)
    ax.set_yticks(rows, [literal(name, 34) for name in layer.names])
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", color="#e6e6e6", linewidth=0.7)
    ax.set_axisbelow(True)
    if layer.ceiling is None:
        return {}
    band = ax.axvspan(*layer.ceiling, facecolor="#d0d0d0", edgecolor="#b0b0b0", linewidth=0.8, zorder=0.8)
    return {"noise ceiling": band}


def _heatmap(ax: Axes, layer: Heatmap) -> None:
    values = np.ma.masked_invalid(np.array(layer.values, dtype=float))
    low, high = layer.limits or ((values.min(), values.max()) if values.count() else (0.0, 1.0))
    if layer.diverging and not layer.limits:
        high = max(abs(low), abs(high)) or 1.0
        low = -high
    colors: dict[str, Any] = {"cmap": "RdBu_r" if layer.diverging else None, "vmin": low, "vmax": high}
    image: Any
    if layer.x:
        image = ax.pcolormesh(layer.x, layer.y, values, shading="nearest", rasterized=True, **colors)
    else:
        square = values.shape[0] == values.shape[1] and not layer.annotate
        image = ax.imshow(values, aspect="equal" if square else "auto", interpolation="nearest", **colors)
        _name_cells(ax, layer)
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0.05, 0.035, 0.9)))
    bar.set_label(literal(layer.label, 40), fontsize="small")
    bar.outline.set_visible(False)
    if layer.annotate:
        for (row, column), value in np.ma.ndenumerate(values):
            ink = "black" if np.dot(image.to_rgba(value)[:3], (0.3, 0.59, 0.11)) > 0.5 else "white"
            ax.text(column, row, f"{value:.2f}", ha="center", va="center", color=ink, fontsize="small")


def _name_cells(ax: Axes, layer: Heatmap) -> None:
    for names, axis in ((layer.rows, ax.yaxis), (layer.columns, ax.xaxis)):
        shown = names if len(names) <= MOST_NAMED_CELLS else ()
        size = "small" if len(shown) <= 12 else "x-small" if len(shown) <= 24 else "xx-small"
        axis.set_ticks(range(len(shown)), [literal(name, 26) for name in shown], fontsize=size)
    if len(layer.columns) * max(map(len, layer.columns), default=0) > 20:
        ax.tick_params(axis="x", labelrotation=90)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


FONT_SIZE = 7
"""In points, like the gaps, beside text of 9 points."""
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
    scale = rcParams["font.size"] / 9
    pixels = scale * ax.figure.dpi / 72
    legend = ax.get_legend()
    taken = [legend.get_window_extent()] if legend else []
    for name, point in named:
        probe = ax.text(0, 0, literal(name, 40), fontsize=scale * FONT_SIZE)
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
            xytext=(way[0] * gap * scale, way[1] * gap * scale),
            textcoords="offset points",
            ha=("center", "left", "right")[way[0]],
            va=("center", "bottom", "top")[way[1]],
            fontsize=scale * FONT_SIZE,
            in_layout=False,
            bbox={"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 0.5},
            arrowprops={"arrowstyle": "-", "color": "#777777", "lw": 0.5, "shrinkA": 0}
            if gap > GAPS[0]
            else None,
        )


def _cost(box: Bbox, frame: Bbox, taken: list[Bbox], dots: np.ndarray) -> float:
    outside = np.maximum(np.subtract([frame.min, box.max], [box.min, frame.max]), 0).sum()
    return float(2 * outside + 30 * box.count_overlaps(taken) + min(box.padded(2).count_contains(dots), 10))
