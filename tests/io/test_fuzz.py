"""Whatever is written is read back exactly; whatever else is read or refused, and never crashes."""

import csv
import io
import os
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat
from scipy.spatial.distance import squareform

from cogfit import io as readers
from cogfit.data.labels import label_key, tidy_label
from cogfit.errors import InputError
from cogfit.io.paths import expand
from cogfit.io.tables.cells import to_number

pytestmark = pytest.mark.filterwarnings("error", "ignore::cogfit.errors.InputWarning")
thorough = settings(max_examples=int(os.environ.get("COGFIT_FUZZ_EXAMPLES", "60")))

READERS = [
    readers.read_features,
    readers.read_typicality,
    readers.read_induction,
    readers.read_judged_features,
    readers.read_covariate,
    readers.read_categories,
    partial(readers.read_rdm_blocks, measure="distance"),
    partial(readers.read_rdm_blocks, measure="similarity", kind="model"),
]
TABLES = [
    "item,x,y\na,1,0\nb,0,2\nc,3,1",
    "item,feature,value,time\na,x,1,4\nb,x,0,4\nb,y,2,inf",
    "subject,item,category,rating,rt\np,a,c,1,300\np,b,c,2,400\nq,a,c,3,500",
    "item,category,p1,p2,mean\na,c,1,2,1.5\nb,c,3,3,3",
    "premise1,premise2,conclusion,rating\na,b,c,1\na,,b,2",
    "premises,conclusion,rating\na+b,c,1\n['a'],b,2",
    "subject,item1,item2,value\np,a,b,1\np,a,c,2\np,b,c,3\nq,a,b,2",
    "item1,item2,p1,p2\na,b,1,2\na,c,2,3\nb,c,3,1",
    ",a,b,c\na,0,1,2\nb,1,0,3\nc,2,3,0",
    "0,1,2\n1,0,3\n2,3,0",
]
CELLS = st.sampled_from(
    [
        *(
            "",
            " ",
            "a",
            "A",
            "b",
            "x",
            "NA",
            "0",
            "1",
            "-1",
            "99",
            "0.5",
            '"1,5"',
            '"1,234"',
            "1e400",
            "1e308",
            "inf",
            "true",
        ),
        *(
            "item",
            "item1",
            "feature",
            "value",
            "rating",
            "subject",
            "time",
            "block",
            "category",
            "mean",
            "n",
            "model",
        ),
        *("premise2", '"', ";", "\t", "\n", ",", "('", "['']", "²", "٣", "# x", "\ufeff"),
    ]
)
LAYOUTS = ["long", "wide", "features_as_rows", "people_as_rows", "square", "condensed"]
OPTIONS = st.lists(
    st.sampled_from(
        [
            *({"layout": layout} for layout in LAYOUTS),
            *({"header": False}, {"header": 2}, {"delimiter": " "}, {"decimal": ","}, {"ignore_rows": [2]}),
            *({"ignore_columns": [1]}, {"columns": {"item": 2}}, {"columns": {"time": 3, "group": 3}}),
            *({"constants": {"category": "c"}}, {"constants": {"time": "x"}}, {"constants": {"item": "a"}}),
            *(
                {"where": {"item": "a"}},
                {"exclude": {"subject": "p"}},
                {"where": {"x": 1}},
                {"aliases": {"a": "b"}},
            ),
            *({"missing": [1, "a"]}, {"missing_time": 5}, {"reverse": True}, {"scale": [0, 2]}, {"fill": 0}),
            *(
                {"repeats": "mean"},
                {"by_position": True},
                {"items": ["a", "b", "c"]},
                {"coordinates": [2, 3]},
            ),
        ]
    ),
    max_size=2,
).map(lambda parts: {key: value for part in parts for key, value in part.items()})
LABELS = st.text(st.characters(exclude_categories=["C"]), max_size=6).map(
    lambda text: tidy_label(f"{text} z")
)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "data"


def read_or_refuse(file, content, options):
    file.write_bytes(content)
    for read in READERS:
        with suppress(InputError):
            read(file, **options)


@st.composite
def damaged_tables(draw):
    rows = [line.split(",") for line in draw(st.sampled_from(TABLES)).split("\n")]
    for _ in range(draw(st.integers(0, 3))):
        row = draw(st.sampled_from(rows))
        start = draw(st.integers(0, len(row)))
        row[start : start + draw(st.integers(0, 2))] = draw(st.lists(CELLS, max_size=2))
    return "\n".join(map(",".join, rows[draw(st.integers(0, 1)) : draw(st.integers(2, 6))]))


@settings(thorough, max_examples=3 * thorough.max_examples)
@given(damaged_tables(), OPTIONS)
def test_damaged_tables(file, text, options):
    read_or_refuse(file, text.encode(), options)


@thorough
@given(
    st.sampled_from(
        [b"", b"\xff\xfe", b"\x1f\x8b", b"PK\x03\x04", b"\x93NUMPY\x01\x00", b"\x89HDF", b"sep="]
    ),
    st.binary(),
)
def test_any_bytes(file, start, rest):
    read_or_refuse(file, start + rest, {})


@thorough
@given(
    st.data(),
    st.lists(st.integers(0, 4), max_size=4),
    st.sampled_from(["f8", "u1", "?", "c16", "U2"]),
    OPTIONS,
)
def test_odd_and_cut_arrays(file, data, shape, dtype, options):
    array, out = np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype), io.BytesIO()
    data.draw(st.sampled_from([np.save, np.savez, lambda out, array: savemat(out, {"rdm": array})]))(
        out, array
    )
    content = out.getvalue()
    read_or_refuse(
        file, content[: data.draw(st.none() | st.integers(0, len(content)))], {"by_position": True} | options
    )


@thorough
@given(st.data(), st.lists(LABELS, min_size=3, max_size=5, unique_by=label_key))
def test_a_matrix_is_read_back_exactly_in_any_dialect_and_order(file, data, items):
    count = len(items) * (len(items) - 1) // 2
    pairs = data.draw(st.lists(st.floats(100, 1e12), min_size=count, max_size=count))
    matrix = squareform(pairs).tolist()
    rows, columns = (data.draw(st.permutations(range(len(items)))) for _ in range(2))
    delimiter, decimal = data.draw(st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|."]))
    out = io.StringIO()
    writer = csv.writer(
        out, delimiter=delimiter, lineterminator=data.draw(st.sampled_from(["\n", "\r\n", "\r"]))
    )
    writer.writerow(["", *(items[k] for k in columns)])
    writer.writerows([items[r], *(repr(matrix[r][k]).replace(".", decimal) for k in columns)] for r in rows)
    file.write_bytes(out.getvalue().encode(data.draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))))
    rdms = readers.read_rdms(file, measure="distance", scale=[0, 1e12]).select(items)
    assert (rdms.items, rdms.values.tolist()) == (tuple(items), [pairs])


@given(st.floats(allow_nan=False), st.integers())
def test_numbers_lose_nothing(number, whole):
    assert to_number(repr(number)) == to_number(repr(number).replace(".", ","), ",") == number
    assert to_number(f"{whole:,}") == to_number(f"{whole:,}".replace(",", "."), ",") == float(whole)


@thorough
@given(
    st.lists(
        st.sampled_from([*"*?[]{}!-^(a", "{subject}", "{time}", "**", "x/", "data", "\0", "n" * 300]),
        max_size=5,
    )
)
def test_path_patterns_give_files_or_a_refusal(file, parts):
    file.write_bytes(b"")
    with suppress(InputError):
        assert [found.path for found in expand("".join(parts), file.parent)] == [file]
