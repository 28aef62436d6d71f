"""The rows and tables of conservation."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from cogfit.fit.conservation import Conservation, metric_intervals
from cogfit.fit.jackknife import Interval
from cogfit.results import Chart, Dropped, Section, Table
from cogfit.study import pairing
from cogfit.study.analyses.conservation import wording
from cogfit.study.analyses.conservation.charts import mode_panel, overall_chart
from cogfit.study.pairing import Case

MOST_PANELS = 6


def section(
    across: str, cases: Sequence[Case], results: Sequence[Conservation], dropped: Sequence[Dropped]
) -> Section:
    name = f"Conservation across {across}"
    if not results:
        return Section(analysis="conservation", title=name, dropped=tuple(dropped))
    found = list(zip(cases, results, strict=True))
    rows = pairing.with_block_means([(case.keys, result.overall) for case, result in found])
    defined = [(keys, metric_intervals(estimates)) for keys, estimates in rows]
    scores = [keys.score("", metric, *interval) for keys, row in defined for metric, interval in row.items()]
    overall = [(keys, defaultdict(Interval, row)) for keys, row in defined if keys.block == "all"]
    modes = [
        case.keys.columns() | {"modes_of": result.modes_of} | row
        for case, result in found
        for row in result.modes().to_dict("records")
    ]
    panels = [mode_panel(case.keys, result) for case, result in found[:MOST_PANELS]]
    return Section(
        analysis="conservation",
        title=name,
        findings=wording.findings(
            overall, {(c.keys.data, c.keys.reference) for c in cases if wording.same_people_in(c)}
        ),
        caveats=wording.caveats(cases),
        methods=wording.METHODS[across] + wording.JACKKNIFE,
        scores=tuple(scores),
        tables=(Table.of("conservation_modes", wording.MODES, pd.DataFrame(modes), shown=0),),
        charts=(
            *([overall_chart(across, overall)] if len(overall) > 1 else []),
            Chart(
                name=f"modes across {across}",
                caption=f"{wording.MODES} Bars are 95% intervals.",
                panels=tuple(panels),
            ),
        ),
        dropped=tuple(dict.fromkeys(dropped)),
    )
