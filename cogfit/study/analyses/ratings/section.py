"""One section of the report for each set of ratings or arguments."""

from collections.abc import Sequence

import numpy as np

from cogfit.arrays import Mask
from cogfit.fit.ratings.ceiling import split_half
from cogfit.fit.ratings.design import SMALLEST_BLOCK, Predictions, Responses, scorable
from cogfit.fit.ratings.inference import evaluate
from cogfit.parallel import Workers, named_stream
from cogfit.results import Dropped, Keys, Section
from cogfit.study.analyses.ratings import charts, tables, wording
from cogfit.study.analyses.ratings.matching import Matched, RatingData, match, predictions
from cogfit.study.analyses.ratings.options import Options
from cogfit.study.analyses.ratings.strata import Stratum
from cogfit.study.data import Study
from cogfit.study.phrases import describe
from cogfit.study.significance import holm
from cogfit.study.strata import strata


def sections(
    study: Study, sets: Sequence[RatingData], options: Options, rng: np.random.Generator, workers: Workers
) -> list[Section]:
    """A data set's resamples depend on its name, not on its place in the study file."""
    seed = int(rng.integers(2**62))
    return [_section(study, data, options, named_stream(seed, data.name), workers) for data in sets]


def _section(
    study: Study, data: RatingData, options: Options, rng: np.random.Generator, workers: Workers
) -> Section:
    matched = match(study, data)
    models, unavailable = predictions(study, matched)
    dropped, scored = [*matched.dropped, *unavailable], []
    for group, time, rows in strata(data):
        keys = Keys(analysis=matched.task, data=data.name, group=group, time=time)
        if (trials := matched.trials(rows)).empty:
            dropped.append(Dropped(data=data.name, what=describe(keys), reason="none of its cases is left"))
            continue
        responses = matched.responses(trials)
        kept = scorable(matched.design, responses)
        dropped += _unscorable(matched, responses, kept, keys)
        if kept.any():
            design, responses = matched.design.take(kept), responses.take(kept)
            cut: list[Predictions] = [model.take(kept) for model in models]
            evaluation = evaluate(cut, design, responses, study.resamples, rng, options.hold_out, workers)
            scored.append(Stratum(keys, evaluation, split_half(design, responses, rng)))
    title = matched.task.capitalize() + f": {data.name}" * (data.name != matched.task)
    if not scored:
        finding = f"Nothing in {data.name} could be scored: see what was dropped, and why."
        return Section(analysis=matched.task, title=title, findings=[finding], dropped=tuple(dropped))
    planned = [row for stratum in scored for row in stratum.planned()]
    overall, by_block = (holm([r for r in planned if (r.block == "all") == side]) for side in (True, False))
    exploratory = holm([row for stratum in scored for row in stratum.exploratory()])
    return Section(
        analysis=matched.task,
        title=title,
        findings=wording.findings(scored, overall),
        caveats=wording.caveats(scored),
        methods=wording.methods(matched, scored, study.resamples, len(overall)),
        scores=tuple(row for stratum in scored for row in stratum.scores),
        parameters=tuple(row for stratum in scored for row in stratum.parameters()),
        comparisons=(*overall, *by_block),
        tables=tables.tables(scored, exploratory),
        charts=charts.charts(scored, overall),
        dropped=tuple(dropped),
    )


def _unscorable(matched: Matched, responses: Responses, kept: Mask, keys: Keys) -> list[Dropped]:
    rated, dropped = np.isfinite(responses.means()), []
    for block, cases in zip(matched.design.block_names, matched.design.block_cases, strict=True):
        if (count := rated[cases].sum()) and not kept[cases].any():
            few = f"{count} of its cases have ratings, and a score needs {SMALLEST_BLOCK}"
            reason = few if count < SMALLEST_BLOCK else "all its mean ratings are equal"
            what = describe(keys.model_copy(update={"block": block}))
            dropped.append(Dropped(data=keys.data, what=what, reason=reason))
    return dropped
