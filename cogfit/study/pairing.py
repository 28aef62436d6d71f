"""Which blocks, groups and times of RDM data sets are set against each other."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import product

from cogfit.errors import InputError
from cogfit.fit.jackknife import Jackknife, mean_over_blocks
from cogfit.fit.samples import FEWEST_ITEMS, aligned
from cogfit.observations import RDMs, label_key, match_labels
from cogfit.observations.labels import shared_count
from cogfit.results import Dropped, Keys
from cogfit.study.phrases import describe, unmatched
from cogfit.study.strata import strata

SINGLE_RDM = "{} is a single RDM. Intervals take it as exact, so they are too narrow."
SHARED_PEOPLE = "In {}, subjects of one name are taken to be one person. Rename them if they are not."
MISSING = "In {}, {:,} values are missing, and are taken to be missing at random."


@dataclass(frozen=True, eq=False)
class Part:
    """One block of one group at one time."""

    block: str
    group: str
    time: float
    rdms: RDMs


@dataclass(frozen=True, eq=False)
class Case:
    """One or two samples over the same items, and the keys of their rows."""

    keys: Keys
    samples: tuple[RDMs, ...]


def parts_of(blocks: Sequence[RDMs]) -> list[Part]:
    return [Part(block.block, *stratum) for block in blocks for stratum in strata(block)]


def shares_people(first: Collection[str], second: Collection[str]) -> bool:
    """Whether a name is in two groups that are both resampled."""
    return min(len(first), len(second)) > 1 and shared_count(first, second) > 0


def comparable(first: Sequence[RDMs], second: Sequence[RDMs]) -> bool:
    """Whether any blocks of two data sets have enough items in common."""
    return any(shared_count(a.items, b.items) >= FEWEST_ITEMS for a, b in product(first, second))


def matched(first: Sequence[Part], second: Sequence[Part]) -> list[tuple[Part, Part]]:
    """Parts with items in common. Where the two sets have a block, group or time alike, like meets like."""
    pairs = [
        (a, b) for a, b in product(first, second) if shared_count(a.rdms.items, b.rdms.items) >= FEWEST_ITEMS
    ]
    readers: list[Callable[[Part], str]] = [lambda p: p.block, lambda p: p.group, lambda p: repr(p.time)]
    for read in readers:
        pairs = [(a, b) for a, b in pairs if label_key(read(a)) == label_key(read(b))] or pairs
    return pairs


def cases_of(analysis: str, sets: Sequence[Sequence[Part]]) -> tuple[list[Case], list[Dropped]]:
    """A case for each single part or pair of parts that can be analysed, and whatever cannot."""
    blocks = [_joined(part.block for part in parts) for parts in sets]
    cases, dropped = [], []
    for block, parts in zip(blocks, sets, strict=True):
        keys = _keys(analysis, block if len(set(blocks)) > 1 else "all", parts)
        try:
            samples, left_out = aligned(*(part.rdms for part in parts))
        except InputError as error:
            dropped.append(Dropped(data=keys.data, what=title(keys), reason=str(error)))
            continue
        cases.append(Case(keys, samples))
        dropped += [Dropped(data=title(keys), what=what, reason=why) for what, why in left_out.items()]
    return cases, dropped


def _keys(analysis: str, block: str, parts: Sequence[Part]) -> Keys:
    """If the two times differ, the row has the first and its group names the second."""
    times = [part.time for part in parts if not math.isnan(part.time)]
    group = _joined(part.group for part in parts)
    if len(set(times)) > 1:
        group = f"{group} against time {times[1]:g}".strip()
    return Keys(
        analysis=analysis,
        data=parts[0].rdms.name,
        reference=parts[1].rdms.name if len(parts) > 1 else "",
        block=block,
        group=group,
        time=times[0] if times else math.nan,
    )


def _joined(names: Iterable[str]) -> str:
    return " / ".join({label_key(name): name for name in names if name}.values())


def unpaired(first: Sequence[Part], second: Sequence[Part], pairs: Sequence[Sequence[Part]]) -> list[Dropped]:
    """The parts and the items of either data set that found no partner in the other."""
    used, dropped = {part for pair in pairs for part in pair}, []
    for own, other in ((first, second), (second, first)):
        name, where = own[0].rdms.name, other[0].rdms.name
        mine, theirs = (list({item: 0 for part in side for item in part.rdms.items}) for side in (own, other))
        dropped += unmatched(name, match_labels(mine, theirs), where)
        for part in own:
            if part not in used:
                what = describe(_keys("", part.block, [part]))
                dropped.append(Dropped(data=name, what=what, reason=f"nothing in {where} goes with it"))
    return dropped


def title(keys: Keys) -> str:
    """Such as "it and judgments (patients)"."""
    both = keys.reference not in ("", keys.data)
    return describe(keys.model_copy(update={"data": f"{keys.data} and {keys.reference}"}) if both else keys)


def with_block_means(rows: Sequence[tuple[Keys, Jackknife]]) -> list[tuple[Keys, Jackknife]]:
    """The rows, then for those that differ only in their block, the mean as block "all"."""
    alike: dict[str, tuple[Keys, list[Jackknife]]] = {}
    for keys, estimate in rows:
        if keys.block != "all":
            overall = keys.model_copy(update={"block": "all"})
            alike.setdefault(overall.model_dump_json(), (overall, []))[1].append(estimate)
    return [*rows, *((keys, mean_over_blocks(blocks)) for keys, blocks in alike.values())]
