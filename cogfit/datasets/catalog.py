"""The public data by name: which files each part is made of, and how they are parsed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from cogfit.data.features import Features
from cogfit.data.labels import near_misses, sorted_labels
from cogfit.data.rdms import RDMs
from cogfit.data.trials import Covariate, Induction, JudgedFeatures, Trials, Typicality
from cogfit.datasets import parsers
from cogfit.datasets.download import PublicFile, fetch, registered, registry
from cogfit.errors import InputError

Role = Literal["features", "typicality", "induction", "rdm", "judged_features", "covariates", "categories"]
Categories = dict[str, tuple[str, ...]]
Data = Features | Typicality | Induction | JudgedFeatures | Covariate | RDMs | tuple[RDMs, ...] | Categories


@dataclass(frozen=True)
class Part:
    """`role` is the study file's table that takes it. `parse` is given the paths that `names` match.

    Brain images and patterns have `reading` instead: the keys of an `[[rdm]]` entry, with paths from the
    folder that holds all the sets.
    """

    role: Role
    content: str
    names: tuple[str, ...]
    parse: Callable[..., Data] | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)

    @property
    def files(self) -> tuple[PublicFile, ...]:
        return registered(*self.names)

    def load(self, name: str) -> Data:
        """The data, sorted by label and called `name`."""
        folder = fetch(self.files)
        if self.parse is not None:
            return _named(self.parse(*(folder / file.name for file in self.files)), name)
        from cogfit.io.brain.files import PatternOptions
        from cogfit.io.brain.rdms import read_pattern_rdms

        keys = dict(self.reading)
        measure = keys.pop("measure")
        return read_pattern_rdms(PatternOptions(**keys), folder, name=name, measure=measure).rdms[0].sorted()


def _named(data: Data, name: str) -> Data:
    if isinstance(data, dict):
        return {category: sorted_labels(data[category]) for category in sorted_labels(data)}
    if isinstance(data, tuple):
        return tuple(replace(block, name=name).sorted() for block in data)
    if isinstance(data, Trials):
        return type(data)(data.to_frame(), name).sorted()
    return replace(data, name=name).sorted()


def _leuven_features(domain: str, level: str, size: str) -> Part:
    names = (f"leuven/{level}_features/{domain}_*",)
    return Part("features", f"{size} {level} features; share of 4 raters", names, parsers.leuven_features)


def _han(conclusions: str, content: str) -> Part:
    parse = partial(parsers.han_arguments, conclusions=conclusions)
    return Part("induction", content, ("han2024/exp2_clean_human_ratings.csv",), parse)


def _connolly_region(region: str, content: str) -> Part:
    person = "connolly2012/{subject}"
    paths = {
        "images": f"{person}/glm_T_stats_*.nii.gz",
        "mask": f"{person}/{region}_mask.nii.gz",
        "searchlight_mask": f"{person}/brain_mask.nii.gz",
    }
    names = tuple(path.format(subject="*") for path in paths.values())
    return Part(
        "rdm",
        content,
        names,
        reading=paths
        | {"items": parsers.CONNOLLY_ANIMALS, "zero_channels": "keep", "measure": "correlation_distance"},
    )


_TYPICALITY = ("leuven/typicality_ratings/*",)
_NUMBERING = "osherson1990/premisenumbering.txt"
_SUPPLEMENT = ("kriegeskorte92/*supplementalData.mat",)
_CICHY = ("cichy92/target_fmri.mat",)
_SORTS = ("woodard2021/sorting_data.csv",)

PARTS = {
    "leuven/animal_features": _leuven_features("animal", "exemplar", "129 animals × 764"),
    "leuven/artifact_features": _leuven_features("artifact", "exemplar", "166 artifacts × 1,295"),
    "leuven/animal_category_features": _leuven_features("animal", "category", "129 animals × 225"),
    "leuven/artifact_category_features": _leuven_features("artifact", "category", "166 artifacts × 301"),
    "leuven/typicality": Part(
        "typicality", "11 categories, 28 people each; 1 to 20", _TYPICALITY, parsers.leuven_typicality
    ),
    "leuven/categories": Part(
        "categories", "the members of 11 categories", _TYPICALITY, parsers.leuven_categories
    ),
    "leuven/similarity": Part(
        "rdm",
        "mean rated similarity; a block a category",
        ("leuven/similarity_mean/*",),
        parsers.leuven_similarity,
    ),
    "leuven/familiarity": Part(
        "covariates", "rated familiarity", ("leuven/familiarity_ratings/*",), parsers.leuven_familiarity
    ),
    "leuven/word_frequency": Part(
        "covariates",
        "log frequency of the Dutch lemma",
        ("leuven/word_frequency/*",),
        parsers.leuven_word_frequency,
    ),
    "han2024/specific": _han("Specific", "789 arguments about one Leuven item; 6 blocks"),
    "han2024/general": _han("General", "372 arguments about a Leuven category; 6 blocks"),
    "osherson1990/animal_features": Part(
        "features",
        "33 animals × 102 binary features",
        ("osherson1990/animals.mat",),
        parsers.osherson_features,
    ),
    "osherson1990/mammal_features": Part(
        "features",
        "49 mammals × 85 rated features",
        ("osherson1990/mammals.mat",),
        parsers.osherson_features,
    ),
    "osherson1990/specific": Part(
        "induction",
        "36 arguments about horses; means",
        ("osherson1990/specificarguments.txt", _NUMBERING),
        partial(parsers.osherson_arguments, general=False),
    ),
    "osherson1990/general": Part(
        "induction",
        "45 arguments about all mammals; means",
        ("osherson1990/generalarguments.txt", _NUMBERING),
        partial(parsers.osherson_arguments, general=True),
    ),
    "osherson1990/similarity": Part(
        "rdm",
        "mean rated similarity of 10 mammals",
        ("osherson1990/osherson_similarities.csv", _NUMBERING),
        parsers.osherson_similarity,
    ),
    "osherson1990/categories": Part(
        "categories", "mammal: the 10 in the arguments", (_NUMBERING,), parsers.osherson_categories
    ),
    "rosch1975/typicality": Part(
        "typicality",
        "565 mean ratings in 10 categories; 7 is typical",
        ("rosch1975/*",),
        parsers.rosch_typicality,
    ),
    "mcrae2005/features": Part(
        "features",
        "541 concepts × 2,526 features; share of 30 people",
        ("mcrae2005/*",),
        parsers.mcrae_features,
    ),
    "things/features": Part(
        "features",
        "1,854 objects × 66 dimensions fitted to similarity choices",
        ("things/spose_*", "things/unique_id.txt", "things/labels_66.txt"),
        parsers.things_features,
    ),
    "kriegeskorte92/monkey_it": Part(
        "rdm",
        "92 images; 674 neurons of two monkeys, pooled",
        _SUPPLEMENT,
        parsers.kriegeskorte_monkey_it,
    ),
    "kriegeskorte92/human_it": Part(
        "rdm",
        "92 images; fMRI of 4 people × 2 sessions",
        ("kriegeskorte92/92_brainRDMs.mat",),
        parsers.kriegeskorte_human_it,
    ),
    "kriegeskorte92/judgments": Part(
        "rdm",
        "92 images; arrangements by 16 people",
        ("kriegeskorte92/92_behavRDMs.mat",),
        parsers.kriegeskorte_judgments,
    ),
    "kriegeskorte92/models": Part(
        "rdm", "92 images; 7 model RDMs", ("kriegeskorte92/92_modelRDMs.mat",), parsers.kriegeskorte_models
    ),
    "kriegeskorte92/features": Part(
        "features", "92 images × 9 category memberships", _SUPPLEMENT, parsers.kriegeskorte_features
    ),
    "cichy92/it": Part(
        "rdm", "92 images; IT of 15 people", _CICHY, partial(parsers.cichy_region, variable="IT_RDMs")
    ),
    "cichy92/evc": Part(
        "rdm",
        "92 images; early visual cortex of 15 people",
        _CICHY,
        partial(parsers.cichy_region, variable="EVC_RDMs"),
    ),
    "connolly2012/vt": _connolly_region("vt", "6 animals; ventral temporal cortex of 8 people, from NIfTI"),
    "connolly2012/ev": _connolly_region("ev", "6 animals; early visual cortex of 8 people, from NIfTI"),
    "connolly2012/judgments": Part(
        "rdm",
        "6 animals; mean judged dissimilarity",
        ("connolly2012/behav_sim.mat",),
        partial(parsers.connolly_matrix, variable="behav", measure="distance", kind="behavioral", label="1"),
    ),
    "connolly2012/v1_model": Part(
        "rdm",
        "6 animals; a model of V1",
        ("connolly2012/v1_model.mat",),
        partial(parsers.connolly_matrix, variable="v1_model", measure="distance", kind="model", label="V1"),
    ),
    "mitchell2008/fmri": Part(
        "rdm",
        "60 nouns; 1,000 z-scored voxels of each of 9 people",
        ("mitchell2008/scaled_*",),
        reading={
            "patterns": "mitchell2008/scaled_1000_mitchell_targets_{subject}.txt",
            "standardize": True,
            "measure": "correlation_distance",
        },
    ),
    "mitchell2008/features": Part(
        "features", "60 nouns × 218 questions; 1 to 5", ("mitchell2008/MTurk_*",), parsers.mitchell_features
    ),
    "mitchell2008/categories": Part(
        "categories",
        "12 categories of 5 nouns",
        ("mitchell2008/categories.txt",),
        parsers.mitchell_categories,
    ),
    "woodard2021/arrangements": Part(
        "rdm",
        "two sorts of 18 faces by 106 children and 40 adults; time is age",
        _SORTS,
        partial(parsers.woodard_arrangements, by_year=False),
    ),
    "woodard2021/arrangements_by_year": Part(
        "rdm",
        "the same, with ages binned at 3.5, 4.5, 5.5 and 6.5",
        _SORTS,
        partial(parsers.woodard_arrangements, by_year=True),
    ),
    "weisman/capacities": Part(
        "judged_features",
        "9 entities × 20 mental capacities at ages 5.5 and 8.5; means",
        ("weisman/means_*",),
        parsers.weisman_capacities,
    ),
}


def find_part(name: str) -> Part:
    if name in PARTS:
        return PARTS[name]
    of_set = [part for part in PARTS if part.startswith(name.partition("/")[0])]
    choices = near_misses(name, PARTS) if "/" in name else ()
    listed = ", ".join(choices or of_set or PARTS)
    raise InputError(f"There is no public data set {name!r}. Choose from {listed}.")


def available() -> pd.DataFrame:
    """A row for each name that `load` takes: the study file's table that it belongs in, and its content."""
    rows = [(name, part.role, part.content) for name, part in PARTS.items()]
    return pd.DataFrame(rows, columns=["name", "table", "content"]).set_index("name")


def load(name: str) -> Any:
    """The data called "set/part", as the type that its reader gives.

    RDMs with several blocks come as a tuple, and categories as a dictionary of members.
    """
    return find_part(name).load(name.partition("/")[2])


def paths(name: str) -> list[Path]:
    """The original files of "set/part" on this computer. Do not edit them."""
    files = find_part(name).files
    folder = fetch(files)
    return [folder / file.name for file in files]


def credit(name: str) -> str:
    """Whom to cite for "set/part", and the licence that its source states."""
    return "\n".join(
        dict.fromkeys(f"{file.credit}. Licence: {file.licence}." for file in find_part(name).files)
    )


def download_all() -> Path:
    """Fetch every public file, and return the folder. A copy of it can serve as `COGFIT_DATA` offline."""
    return fetch(registry())
