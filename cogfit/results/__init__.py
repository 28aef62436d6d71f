"""Frozen result types and their tables. All of them are saved in `results.json`."""

from cogfit.results.charts import Chart, Estimates, Heatmap, Line, Panel, Points, Rule
from cogfit.results.record import Failure, Record
from cogfit.results.rows import Comparison, Keys, Parameter, Score
from cogfit.results.sections import Dropped, Section, Source, Table, Volume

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
    "Rule",
    "Score",
    "Section",
    "Source",
    "Table",
    "Volume",
]
