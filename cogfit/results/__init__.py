"""Frozen result types and their tables. All of them are saved in `results.json`."""

from cogfit.results.charts import Chart, Estimates, Heatmap, Line, Panel, Points, Rule
from cogfit.results.record import Dropped, Failure, Record, ResultTable, Section, Source, Volume
from cogfit.results.rows import Comparison, Keys, Parameter, Score

__all__ = [
    "Chart",
    "Comparison",
    "Dropped",
    "Estimates",
    "Failure",
    "Heatmap",
    "Keys",
    "Line",
    "Panel",
    "Parameter",
    "Points",
    "Record",
    "ResultTable",
    "Rule",
    "Score",
    "Section",
    "Source",
    "Volume",
]
