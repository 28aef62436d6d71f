"""`Result`, and the frozen types that it holds. All of those are saved in `results.json`."""

from cogfit.results.charts import Chart, Estimates, Heatmap, Line, Panel, Points, Rule
from cogfit.results.record import Dropped, Failure, Record, ResultTable, Section, Source, Volume
from cogfit.results.result import Result
from cogfit.results.rows import Comparison, Keys, Parameter, Score, Verdict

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
    "Result",
    "ResultTable",
    "Rule",
    "Score",
    "Section",
    "Source",
    "Verdict",
    "Volume",
]
