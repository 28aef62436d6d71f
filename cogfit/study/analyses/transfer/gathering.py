"""Which data and which models take part in a transfer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from cogfit.models import Model, Setting, Unavailable, models_for
from cogfit.observations import RDMs
from cogfit.observations.labels import sorted_labels
from cogfit.observations.trials import Trials
from cogfit.results import Dropped, Keys
from cogfit.study.analyses.ratings.matching import RatingData, match
from cogfit.study.analyses.ratings.options import Options as RatingOptions
from cogfit.study.analyses.similarity.matching import FEWEST_TO_FIT, Block, Matcher
from cogfit.study.analyses.similarity.options import Options as SimilarityOptions
from cogfit.study.analyses.transfer.targets import RatingTarget, SimilarityTarget, Target
from cogfit.study.data import Study
from cogfit.study.strata import strata

Data = TypeVar("Data", bound=RDMs | Trials)


def groups(study: Study) -> Sequence[str]:
    """Each named group has a transfer of its own, which data without groups join."""
    named = {group for data in (*study.typicality, *study.induction) for group in data.to_frame()["group"]}
    named.update(group for rdms in study.rdms if rdms.kind == "behavioral" for group in rdms.groups)
    return sorted_labels(named - {""}) or ("",)


def targets(study: Study, group: str, dropped: list[Dropped]) -> list[Target]:
    rated: list[RatingData] = [*study.typicality, *study.induction]
    ratings = [_ratings(study, data, group, dropped) for data in rated]
    rdms = [_similarity(study, blocks, group, dropped) for blocks in study.rdm_sets("behavioral").values()]
    order = ("typicality", "similarity", "induction")
    return sorted(filter(None, ratings + rdms), key=lambda each: (order.index(each.task), each.keys.data))


def _latest(data: Data, group: str) -> tuple[Keys, Data] | None:
    found = [(time, rows) for own, time, rows in strata(data) if own in (group, "")]
    if not found:
        return None
    return Keys(analysis="transfer", data=data.name, group=group, time=found[-1][0]), found[-1][1]


def _ratings(study: Study, data: RatingData, group: str, dropped: list[Dropped]) -> Target | None:
    if (latest := _latest(data, group)) is None:
        return None
    matched, options = match(study, data), study.options.get("typicality") or RatingOptions()
    if len(matched.trials(latest[1])):
        target = RatingTarget(latest[0], matched, latest[1], options.hold_out)
        if target.kept.any():
            return target
    dropped.append(Dropped(data=data.name, what="the data set", reason="none of its cases can be scored"))
    return None


def _similarity(study: Study, rdms: Sequence[RDMs], group: str, dropped: list[Dropped]) -> Target | None:
    options = study.options.get("similarity") or SimilarityOptions()
    matcher = Matcher(replace(study, rdms=(), models=()), options.model_copy(update={"fitted": False}))
    kept: list[Block] = []
    keys = None
    for own, part in filter(None, (_latest(each, group) for each in rdms)):
        block = matcher.block(part)
        if block and block.world and len(block.data.items) >= FEWEST_TO_FIT and not block.large:
            kept, keys = [*kept, block], own
        else:
            reason = f"a held-out fit needs {FEWEST_TO_FIT} to {options.most_items} items that have features"
            what = f"the block {part.block}" if part.block else "the data set"
            dropped.append(Dropped(data=part.name, what=what, reason=reason))
    return SimilarityTarget(keys, kept, options) if keys else None


def representations(
    study: Study, found: Sequence[Target], dropped: list[Dropped]
) -> list[tuple[Model, list[Setting]]]:
    """The models that predict all the data, each with one grid. Their predictions are left in the targets."""
    worlds = list({world.table: world for target in found for world in target.worlds}.values())
    kept = []
    for model in models_for("similarity", study.models, study.embeddings):
        if not all(model.does(target.task) for target in found):
            continue
        settings, predicted = model.settings(worlds), {}
        try:
            for target in found:
                predicted[target] = target.predict(model, settings)
        except Unavailable as reason:
            dropped.append(Dropped(data=target.keys.data, what=f"the model {model.name}", reason=str(reason)))
            continue
        for target, values in predicted.items():
            target.predictions[model.name] = values
        kept.append((model, settings))
    return kept
