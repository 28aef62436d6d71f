"""Time and peak memory of reading files, at a large size and at about a tenth of it.

python benchmarks/reading.py
"""

import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from cogfit.io import read_features, read_rdms, read_typicality

Case = tuple[str, int, Callable[[], object]]


def cases(folder: Path, share: float, rng: np.random.Generator) -> Iterator[Case]:
    """Files that hold `share` of the largest number of values."""
    items = [f"item {k}" for k in range(round(1854 * share**0.5))]
    pairs = pdist(rng.normal(size=(len(items), 8)))
    people = pairs + rng.uniform(0, 1, (10, len(pairs)))
    rdms = partial(read_rdms, measure="distance")

    np.savez(folder / "condensed.npz", rdms=people, items=items)
    yield (
        f"npz, 10 condensed RDMs of {len(items):,} items",
        people.size,
        partial(rdms, folder / "condensed.npz"),
    )

    np.save(folder / "square.npy", np.array([squareform(person) for person in people]))
    read = partial(rdms, folder / "square.npy", items=items)
    yield f"npy, 10 square RDMs of {len(items):,} items", 10 * len(items) ** 2, read

    pd.DataFrame(squareform(pairs), items, items).to_csv(folder / "square.csv", float_format="%.6f")
    yield f"CSV, a square RDM of {len(items):,} items", len(items) ** 2, partial(rdms, folder / "square.csv")

    pd.DataFrame(rng.integers(0, 5, (len(items), len(items))), items, items).to_csv(folder / "features.csv")
    yield "CSV, a feature table", len(items) ** 2, partial(read_features, folder / "features.csv")

    count = round(500_000 * share)
    trials = pd.DataFrame(
        {"subject": np.arange(count) // 500, "item": np.arange(count) % 500, "category": "c"}
    )
    trials.assign(rating=rng.integers(1, 8, count)).to_csv(folder / "ratings.csv", index=False)
    yield f"CSV, {count:,} ratings", 4 * count, partial(read_typicality, folder / "ratings.csv")

    first, second = np.triu_indices(101, 1)
    rows = np.arange(count) % len(first)
    long = {"subject": np.arange(count) // len(first), "item1": first[rows], "item2": second[rows]}
    pd.DataFrame(long).assign(value=rng.uniform(size=count)).to_csv(folder / "pairs.csv", index=False)
    yield f"CSV, {count:,} pairs", 4 * count, partial(rdms, folder / "pairs.csv")


def main() -> None:
    warnings.simplefilter("ignore")
    print("| file | cells | CPU seconds | peak MB |\n|---|---|---|---|")
    for share in (0.1, 1):
        with tempfile.TemporaryDirectory() as folder:
            for name, cells, read in cases(Path(folder), share, np.random.default_rng(0)):
                start = time.process_time()
                read()
                seconds = time.process_time() - start
                tracemalloc.start()
                read()
                peak = tracemalloc.get_traced_memory()[1]
                tracemalloc.stop()
                print(f"| {name} | {cells:,} | {seconds:.1f} | {peak / 1e6:.0f} |", flush=True)


if __name__ == "__main__":
    main()
