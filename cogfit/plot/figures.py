"""Charts to Matplotlib figures: in the caller's style, or in the report's as SVG and PNG."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from cogfit.errors import wrong_type
from cogfit.plot.marks import draw_layer, literal, place_names
from cogfit.results import Chart, Estimates, Heatmap, Panel, Points

# Okabe and Ito's colour-blind-safe palette, with a darker yellow and Tol's indigo, which show on white.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#000000")

WIDTH_INCHES = 9.0
LEGEND_INSIDE = 4
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=PALETTE),
    "svg.fonttype": "none",
    "svg.hashsalt": "cogfit",
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#555555",
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
}


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(STYLE)
        # The SVG keeps text as text, so the browser's fonts show any script that the PNG's font lacks.
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not support")
        yield


def render(chart: Chart) -> dict[str, bytes]:
    """The chart's files by suffix."""
    files = {}
    with _style():
        figure = draw(chart)
        figure.set_layout_engine("none")
        for suffix, metadata in (("svg", {"Date": None, "Creator": None}), ("png", {"Software": None})):
            buffer = io.BytesIO()
            figure.savefig(buffer, format=suffix, dpi=150, metadata=metadata)
            files[suffix] = buffer.getvalue()
    return files


def plot(chart: Chart, ax: Axes | Sequence[Axes] | None = None) -> Figure:
    """The chart in a new pyplot figure, or its first panels in these axes."""
    if ax is None:
        from matplotlib import pyplot

        return draw(chart, pyplot.figure())
    axes = list(np.ravel(np.array(ax, dtype=object)))
    if not axes or not all(isinstance(each, Axes) for each in axes):
        raise wrong_type("ax", ax, "Matplotlib axes, or a list of them")
    figure = axes[0].figure.figure
    for each, panel in zip(axes, chart.panels, strict=False):
        _add_legend(each, _draw_panel(each, panel, each.bbox.width / figure.dpi))
    _name_points(figure, axes, chart)
    return figure


def draw(chart: Chart, figure: Figure | None = None) -> Figure:
    """The chart, in the style of `rcParams`, filling a figure whose size follows from its panels and type."""
    figure = figure or FigureCanvasAgg(Figure()).figure
    scale = max(matplotlib.rcParams["font.size"] / STYLE["font.size"], 1)
    columns = max(1, min(chart.columns, len(chart.panels)))
    width = min(WIDTH_INCHES / columns, 6.8)
    rows = [chart.panels[start : start + columns] for start in range(0, len(chart.panels), columns)]
    heights = [max(_height(panel, width) for panel in row) for row in rows]
    figure.set_size_inches(scale * width * columns, scale * sum(heights))
    figure.set_layout_engine("constrained")
    grid = figure.add_gridspec(len(rows), columns, height_ratios=heights)
    axes = [figure.add_subplot(grid[place]) for place in range(len(chart.panels))]
    legends = [_draw_panel(ax, panel, scale * width) for ax, panel in zip(axes, chart.panels, strict=True)]
    _add_legends(figure, axes, legends, shared=_labels_agree(chart))
    _name_points(figure, axes, chart)
    return figure


def _name_points(figure: Figure, axes: Sequence[Axes], chart: Chart) -> None:
    figure.draw_without_rendering()
    for ax, panel in zip(axes, chart.panels, strict=False):
        place_names(ax, [layer for layer in panel.layers if isinstance(layer, Points)])


def _height(panel: Panel, width: float) -> float:
    first = panel.layers[0] if panel.layers else None
    if isinstance(first, Estimates):
        return 1.0 + 0.22 * len(first.names)
    if isinstance(first, Heatmap) and first.rows and len(first.rows) <= 40:
        if len(first.rows) == len(first.columns) and not first.annotate:
            return min(0.85 * width, 5.5)
        return max(min(0.85 * width, 1.6 + 0.4 * len(first.rows)), 1.4 + 0.14 * len(first.rows))
    return min(max(0.74 * width, 2.5), 4.0)


def _draw_panel(ax: Axes, panel: Panel, width: float) -> dict[str, Any]:
    """Draw the panel and return its legend's entries."""
    for log, set_scale in ((panel.xlog, ax.set_xscale), (panel.ylog, ax.set_yscale)):
        if log:
            set_scale("log")
    entries: dict[str, Any] = {}
    for layer in panel.layers:
        entries |= draw_layer(ax, layer)
    density = 100 / matplotlib.rcParams["font.size"]
    letters = max(int(density * width), 16)
    ax.set_title(textwrap.fill(literal(panel.title, 160), letters - 4))
    ax.set_xlabel(textwrap.fill(literal(panel.xlabel, 160), letters))
    ax.set_ylabel(textwrap.fill(literal(panel.ylabel, 160), max(int(density * _height(panel, width)), 12)))
    if panel.ylim and all(map(math.isfinite, panel.ylim)) and panel.ylim[0] != panel.ylim[1]:
        ax.set_ylim(panel.ylim)
    for log, axis in ((panel.xlog, ax.xaxis), (panel.ylog, ax.yaxis)):
        if log:
            _plain_log_ticks(axis)
    if panel.whole_x:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if panel.equal_aspect:
        ax.set_aspect("equal", adjustable="box")
    return entries


def _plain_log_ticks(axis: Any) -> None:
    """Matplotlib writes log ticks as mathematics, which the report switches off so that labels stay
    literal."""
    low, high = sorted(axis.get_view_interval())
    if low > 0 and high / low < 200:
        steps = (1.0, 2.0, 5.0) if high / low > 6 else (1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0)
        axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}".replace("e-0", "e-")))
    axis.set_minor_formatter(NullFormatter())


def _labels_agree(chart: Chart) -> bool:
    """Whether each label is drawn one way in all panels."""
    looks = {
        (layer.label, layer.mark, layer.color, getattr(layer, "style", ""))
        for panel in chart.panels
        for layer in panel.layers
        if not isinstance(layer, Estimates | Heatmap) and layer.label
    }
    return len(looks) == len({look[0] for look in looks})


def _add_legends(figure: Figure, axes: list[Axes], legends: list[dict[str, Any]], shared: bool) -> None:
    """One legend under the figure when panels agree on their entries, and otherwise one in each panel."""
    used = [entries for entries in legends if entries]
    if not used:
        return
    fullest = max(used, key=len)
    if shared and all(entries.keys() <= fullest.keys() for entries in used):
        across = max(
            1,
            int(
                figure.get_figwidth() * 126 / matplotlib.rcParams["font.size"] / (max(map(len, fullest)) + 8)
            ),
        )
        figure.legend(fullest.values(), fullest.keys(), loc="outside lower center", ncols=across)
        figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(fullest) / across))
        return
    for ax, entries in zip(axes, legends, strict=True):
        _add_legend(ax, entries)


def _add_legend(ax: Axes, entries: dict[str, Any]) -> None:
    if entries:
        size = "x-small" if len(entries) > LEGEND_INSIDE else None
        legend = ax.legend(entries.values(), entries.keys(), fontsize=size, frameon=True, framealpha=0.8)
        legend.get_frame().set_linewidth(0)
        legend.set_in_layout(False)
