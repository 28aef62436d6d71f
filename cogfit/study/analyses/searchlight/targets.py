"""The fixed RDMs that a searchlight looks for: models, model RDMs, behaviour and its root."""

import math
from dataclasses import dataclass, field

import numpy as np

from cogfit.arrays import Array
from cogfit.errors import InputError
from cogfit.fit.samples import FEWEST_ITEMS, aligned, as_squared
from cogfit.fit.searchlight import law_models
from cogfit.models import Model, Unavailable, World, models_for
from cogfit.observations import Measure, RDMs, match_labels
from cogfit.observations.labels import positions_of
from cogfit.results import Dropped, Keys
from cogfit.rsa.geometry import condensed, predicted_rdm
from cogfit.rsa.resampling import defined_mean
from cogfit.study.analyses.searchlight import wording
from cogfit.study.data import Study
from cogfit.study.phrases import unmatched

BY_DEFAULT = ("deep_hidden", "deep_output")
EUCLIDEAN = ("distance", "squared_distance", "crossnobis")


@dataclass(frozen=True, eq=False)
class Target:
    """A dissimilarity for each pair of `rdm.items`. With `euclidean`, spheres must not be read as 1 − r."""

    keys: Keys
    rdm: RDMs
    euclidean: bool = False


@dataclass
class Targets:
    """What can be mapped in the images that `keys` name, which have these `items` and this `measure`."""

    study: Study
    keys: Keys
    items: tuple[str, ...]
    measure: Measure
    found: list[Target] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)

    def gather(self, wanted: tuple[str, ...] | None) -> None:
        models = {m.name: m for m in models_for("similarity", self.study.models, self.study.embeddings)}
        given = [rdms for rdms in self.study.rdms if rdms.kind == "model"]
        judged = {
            name: blocks
            for name, blocks in self.study.rdm_sets("behavioral").items()
            if self.study.pairs is None or wanted or self._paired(name)
        }
        choices = [*models, *dict.fromkeys(name for rdms in given for name in rdms.subjects), *judged]
        if wanted is None:
            names = {*BY_DEFAULT, *(model.name for model in self.study.models), *choices[len(models) :]}
        else:
            names = {choices[k] for k in positions_of(wanted, choices, "models that a searchlight can map")}
        for name, model in models.items():
            if name in names and (self.study.features or wanted):
                self._add_model(model)
        for rdms in given:
            for name in sorted(names.intersection(rdms.subjects)):
                self._add_model_rdm(rdms.take([subject == name for subject in rdms.subjects]), name)
        for rdms in (rdms for name in judged if name in names for rdms in judged[name]):
            self._add_behaviour(rdms)

    def _paired(self, name: str) -> bool:
        """Whether `pairs` sets this behavioral data set against the images or one of their regions."""
        own = f"{self.keys.data}/"
        return any(
            f"{neural}/".startswith(own) and judged == name for neural, judged in self.study.pairs or ()
        )

    def _add_model(self, model: Model) -> None:
        table = self.study.features_for(self.items)
        if table is None:
            return self._drop(model.name, "no feature table holds these items")
        world = World(table, self.study.categories)
        if model.settings([world]) != [{}]:
            return self._drop(model.name, "it has free parameters, and a searchlight maps only fixed models")
        if not (items := self._shared(table.items, table.name)):
            return None
        try:
            similarity = model.similarity(world, items)
        except Unavailable as reason:
            return self._drop(model.name, str(reason))
        values = predicted_rdm(similarity, self.measure) if model.has_kernel else -condensed(similarity)
        return self._add(items, values, {"model": model.name})

    def _add_model_rdm(self, rdms: RDMs, name: str) -> None:
        if items := self._shared(rdms.items, rdms.name):
            keys = {"reference": rdms.name, "block": rdms.block or "all", "model": name}
            self._add(items, _dissimilarities(self._same_stratum(rdms.select(items))), keys)

    def _add_behaviour(self, rdms: RDMs) -> None:
        if not (items := self._shared(rdms.items, rdms.name)):
            return
        keys = {"reference": rdms.name, "block": rdms.block or "all"}
        own = self._same_stratum(rdms.select(items))
        if rdms.measure not in EUCLIDEAN:
            self.caveats.append(wording.no_root(rdms))
            return self._add(items, _dissimilarities(own), keys | {"model": "linear"})
        try:
            (people,), left_out = aligned(as_squared(own))
        except InputError as error:
            return self._drop(rdms.name, str(error))
        self.dropped += [Dropped(data=rdms.name, what=k, reason=why) for k, why in left_out.items()]
        self.caveats += wording.law_caveats(people)
        for name, values in zip(("linear", "square"), law_models(people.values), strict=True):
            self._add(people.items, values, keys | {"model": name}, euclidean=True)

    def _same_stratum(self, rdms: RDMs) -> RDMs:
        """The RDMs of the images' own group and time where there are such, and otherwise all of them."""
        if self.keys.group in rdms.groups:
            rdms = rdms.take([group == self.keys.group for group in rdms.groups])
        if (same_time := np.equal(rdms.times, self.keys.time)).any():
            rdms = rdms.take(same_time)
        if len(set(rdms.groups)) > 1 or len({time for time in rdms.times if not math.isnan(time)}) > 1:
            self.caveats.append(
                f"The groups or times of {rdms.name} do not match the images' and are pooled."
            )
        return rdms

    def _shared(self, available: tuple[str, ...], where: str) -> tuple[str, ...]:
        match = match_labels(self.items, available)
        if len(match.found) < FEWEST_ITEMS:
            self._drop(
                where, f"it shares {len(match.found)} items with the images, and {FEWEST_ITEMS} are needed"
            )
            return ()
        in_any_block = [item for rdms in self.study.rdms if rdms.name == where for item in rdms.items]
        self.dropped += unmatched(self.keys.data, match_labels(self.items, in_any_block or available), where)
        return match.found

    def _add(
        self, items: tuple[str, ...], values: Array, keys: dict[str, str], euclidean: bool = False
    ) -> None:
        present = values[np.isfinite(values)]
        if len(present) < 3 or np.ptp(present) <= 1e-6 * np.abs(present).max():
            return self._drop(keys["model"], "it predicts the same for every pair of these items")
        return self.found.append(
            Target(self.keys.model_copy(update=keys), RDMs(items, values, "distance"), euclidean)
        )

    def _drop(self, what: str, reason: str) -> None:
        self.dropped.append(Dropped(data=self.keys.data, what=what, reason=reason))


def _dissimilarities(rdms: RDMs) -> Array:
    """The mean over people, after the mean over each person's sessions."""
    mean = defined_mean(rdms.by_subject().values)
    return -mean if rdms.measure == "similarity" else mean
