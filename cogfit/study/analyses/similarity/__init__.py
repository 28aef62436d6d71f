"""How well the theory's kernels and their rivals predict each set of RDMs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cogfit.observations import RDMs
from cogfit.observations.labels import sort_key
from cogfit.parallel import SERIAL, Workers
from cogfit.results import Chart, Keys, Section, Table
from cogfit.study.analyses.similarity import charts, tables, wording
from cogfit.study.analyses.similarity.matching import Block, Matcher
from cogfit.study.analyses.similarity.options import Options
from cogfit.study.analyses.similarity.parameters import fit_block
from cogfit.study.analyses.similarity.scoring import Stratum, score_stratum
from cogfit.study.data import Study
from cogfit.study.strata import blocks_by_stratum

__all__ = ["Options", "obstacle", "run"]


def obstacle(study: Study) -> str | None:
    if not study.rdm_sets("neural", "behavioral"):
        return "it needs a neural or behavioral [[rdm]]"
    if not (study.features or study.embeddings or study.rdm_sets("model")):
        return 'it needs [[features]], an embedding or an [[rdm]] with kind = "model"'
    return None


def run(study: Study, options: Options, rng: np.random.Generator, workers: Workers = SERIAL) -> list[Section]:
    sets = study.rdm_sets("neural", "behavioral")
    streams = dict(zip(sorted(sets), rng.spawn(len(sets)), strict=True))
    return [_section(study, name, blocks, options, streams[name], workers) for name, blocks in sets.items()]


def _section(
    study: Study,
    name: str,
    rdms: Sequence[RDMs],
    options: Options,
    rng: np.random.Generator,
    workers: Workers,
) -> Section:
    matcher = Matcher(study, options)
    strata = [
        score_stratum(keys, blocks, study.resamples, options, rng, workers)
        for keys, blocks in _matched(name, rdms, matcher)
    ]
    title, dropped = f"Similarity: {name}", tuple(dict.fromkeys(matcher.dropped))
    if not strata:
        finding = f"No model could be scored on “{name}”: {dropped[-1].reason}."
        return Section(analysis="similarity", title=title, findings=[finding], dropped=dropped)
    fits = [
        (stratum.keys_of(block), *fit_block(stratum, number, options))
        for stratum in strata
        for number, block in enumerate(stratum.blocks)
    ]
    weights = tables.stacked([tables.keyed(keys, frame) for keys, _, frame in fits])
    readouts = tables.stacked([tables.readout_table(stratum) for stratum in strata])
    return Section(
        analysis="similarity",
        title=title,
        findings=wording.findings(strata) or [f"No model could be scored on every block of “{name}”."],
        caveats=wording.caveats(strata, readouts, options),
        methods=wording.methods(strata, options),
        scores=tuple(row for stratum in strata for row in stratum.scores),
        parameters=tuple(row for _, rows, _ in fits for row in rows),
        comparisons=tuple(row for stratum in strata for row in stratum.comparisons),
        tables=_tables(strata, readouts, weights, study.resamples, rng),
        charts=_charts([stratum for stratum in strata if wording.featured(stratum)]),
        dropped=dropped,
    )


def _matched(name: str, rdms: Sequence[RDMs], matcher: Matcher) -> list[tuple[Keys, list[Block]]]:
    """The blocks that can be scored, for each group and time."""
    strata = blocks_by_stratum(sorted(rdms, key=lambda each: sort_key(each.block)))
    return [
        (Keys(analysis="similarity", data=name, group=group, time=time), blocks)
        for group, time, parts in sorted(strata, key=lambda stratum: (sort_key(stratum[0]), stratum[1]))
        if (blocks := [block for part in parts if (block := matcher.block(part))])
    ]


def _tables(
    strata: Sequence[Stratum],
    readouts: pd.DataFrame,
    weights: pd.DataFrame,
    shuffles: int,
    rng: np.random.Generator,
) -> tuple[Table, ...]:
    single = len(strata) == 1 and len(strata[0].blocks) == 1
    worst = [tables.worst_pairs(each, wording.displayed(each)) for each in strata]
    permutations = [tables.permutation_table(each, shuffles, rng) for each in strata]
    further = [
        ("readouts", "Each kernel under three readouts (the data's measure picks the one used)", readouts, 6),
        (
            "worst_pairs",
            "Worst-predicted pairs (error in rank, as a share of pairs)",
            tables.stacked(worst),
            8,
        ),
        (
            "mode_weights",
            "Mode weights in deep_weights (equal weights are deep_hidden)",
            weights,
            10 * single,
        ),
        ("permutations", "Scores against shuffled items (one-sided p)", tables.stacked(permutations), 0),
        ("design", "What each block was scored on", tables.stacked([*map(tables.design_table, strata)]), 12),
    ]
    return tuple(
        Table.of(f"similarity_{name}", caption, frame, shown)
        for name, caption, frame, shown in further
        if len(frame)
    )


def _charts(strata: Sequence[Stratum]) -> tuple[Chart, ...]:
    """Scores for every group and time; the rest for the last of them, and for its largest block."""
    if not strata:
        return ()
    last = strata[-1]
    block, models = max(last.blocks, key=lambda block: block.pairs_used), wording.displayed(last)
    return (
        charts.score_chart(strata),
        *([charts.block_chart(last)] if len(last.blocks) > 1 else []),
        charts.rdm_chart(last, block, models),
        charts.scatter_chart(last, block, models),
    )
