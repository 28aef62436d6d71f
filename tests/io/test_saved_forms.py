"""Files as people save them give the values of clean ones."""

import csv
import gzip
import io
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cogfit.errors import InputError, InputWarning
from cogfit.io import read_categories, read_features, read_induction, read_rdms, read_typicality

pytestmark = pytest.mark.filterwarnings("error")

ITEMS = ["NA", "007", "émeu", "polar bear"]
FEATURES = [["item", "flies", "size"], *([item, k % 2, k + 0.25] for k, item in enumerate(ITEMS))]
RATINGS = [
    ["subject", "item", "category", "rating"],
    *(["p1", i, "beast", k + 1.5] for k, i in enumerate(ITEMS)),
]
ARGUMENTS = [
    ["premise1", "premise2", "conclusion", "rating"],
    [*ITEMS[:3], 0.5],
    ["émeu", "", ITEMS[3], 0.25],
]
SQUARE = [["", *ITEMS], *([item, *(abs(k - j) * 1.5 for j in range(4))] for k, item in enumerate(ITEMS))]
PAIRS = [
    ["item1", "item2", "value"],
    *([ITEMS[k], ITEMS[j], (j - k) * 1.5] for k, j in np.transpose(np.triu_indices(4, 1))),
]


def text(rows, delimiter=",", decimal=".", end="\n", quoting=csv.QUOTE_MINIMAL):
    out = io.StringIO()
    cells = [[str(c).replace(".", decimal) if isinstance(c, float) else c for c in row] for row in rows]
    csv.writer(out, delimiter=delimiter, lineterminator=end, quoting=quoting).writerows(cells)
    return out.getvalue()


def workbook(*sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append([None if cell == "" else cell for cell in row])
    book.save(out)
    return out.getvalue()


FORMS = {
    "clean": text,
    "semicolons and decimal commas": lambda rows: text(rows, ";", ","),
    "quoted decimal commas": lambda rows: text(rows, ",", ","),
    "tabs": lambda rows: text(rows, "\t"),
    "all quoted": lambda rows: text(rows, quoting=csv.QUOTE_ALL),
    "spaces between cells": lambda rows: text(rows, " ", quoting=csv.QUOTE_NONNUMERIC),
    "Excel's delimiter hint": lambda rows: "sep=|\n" + text(rows, "|"),
    "BOM": lambda rows: text(rows).encode("utf-8-sig"),
    "UTF-16": lambda rows: text(rows, "\t", end="\r\n").encode("utf-16"),
    "UTF-16, big-endian": lambda rows: ("\ufeff" + text(rows)).encode("utf-16-be"),
    "CR": lambda rows: text(rows, end="\r"),
    "CR CR LF": lambda rows: text(rows, end="\r\r\n"),
    "no last line end": lambda rows: text(rows).rstrip(),
    "titles": lambda rows: "My study\n\nExported in spring\n" + text(rows),
    "a title of two cells": lambda rows: "Table 1,Norms\n" + text(rows),
    "titles with commas": lambda rows: "Study 2, spring\nRoom 4, Leuven\n" + text(rows, ";", ","),
    "blank rows and columns": lambda rows: text([r for row in rows for r in ([""] * 7, ["", *row, "", ""])]),
    "stray spaces": lambda rows: text([[f" {str(c).replace(' ', '  ')}\u00a0" for c in row] for row in rows]),
    "capital headings": lambda rows: text([[h if h in ITEMS else h.upper() for h in rows[0]], *rows[1:]]),
    "decomposed accents": lambda rows: unicodedata.normalize("NFD", text(rows)),
    "rows reversed": lambda rows: text([rows[0], *rows[:0:-1]]),
    "joined end to end": lambda rows: text([*rows[:2], rows[0], *rows[2:]]),
    "gzip": lambda rows: gzip.compress(text(rows).encode()),
    "xlsx": workbook,
    "xlsx with a title and a margin": lambda rows: workbook([["Results"], [], *(["", *row] for row in rows)]),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@every_form
def test_features(write, form):
    features = read_features(write(form(FEATURES))).select(ITEMS)
    assert features.items == tuple(ITEMS)
    assert features.values.tolist() == [[0, 0.25], [1, 1.25], [0, 2.25], [1, 3.25]]


@every_form
def test_ratings_and_arguments(write, form):
    ratings = read_typicality(write(form(RATINGS))).to_frame()
    assert dict(zip(ratings["item"], ratings["rating"], strict=True)) == dict(
        zip(ITEMS, [1.5, 2.5, 3.5, 4.5], strict=True)
    )
    assert set(ratings["subject"]) == {"p1"}
    assert set(read_categories(write(form(RATINGS)))["beast"]) == set(ITEMS)
    arguments = read_induction(write(form(ARGUMENTS))).sorted().to_frame()
    assert arguments[["premises", "conclusion", "rating"]].to_numpy().tolist() == [
        [("007", "NA"), "émeu", 0.5],
        [("émeu",), "polar bear", 0.25],
    ]


@every_form
@pytest.mark.parametrize("rows", [SQUARE, PAIRS], ids=["square", "pairs"])
def test_rdms(write, form, rows):
    rdms = read_rdms(write(form(rows)), measure="distance").select(ITEMS)
    assert rdms.items == tuple(ITEMS)
    assert rdms.values.tolist() == [[1.5, 3, 4.5, 1.5, 3, 1.5]]


def test_windows_1252_is_read_with_a_warning_and_other_encodings_on_request(write):
    with pytest.warns(InputWarning, match="Windows-1252, giving 'émeu'"):
        assert read_features(write(text(FEATURES).encode("cp1252"))).items == tuple(ITEMS)
    assert read_features(write(text(FEATURES).encode("mac_roman")), encoding="mac_roman").items == tuple(
        ITEMS
    )


def test_short_utf8_in_mixed_scripts_is_not_taken_for_another_encoding(write):
    assert read_features(write("item,size\n盔花航扯,1\némeu,2\n")).items == ("盔花航扯", "émeu")


@pytest.mark.parametrize("spelling", ["", "NA", "n/a", "NaN", "#N/A", "null", ".", "-"])
def test_a_missing_rating_is_left_out_and_reported(write, spelling):
    path = write(f"item,category,rating\na,c,1\nb,c,{spelling}\n")
    with pytest.warns(InputWarning, match=r"line 3, column 3 \('rating'\) has no rating"):
        assert read_typicality(path).items == ("a",)
    assert read_typicality(path, missing=spelling).items == ("a",)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,234", "2,5"], {}, [1.234, 2.5]),
        (["1.234,5", "2"], {}, [1234.5, 2]),
        (["1,234", "2"], {"decimal": "."}, [1234, 2]),
        (["1,234", "2"], {"decimal": ","}, [1.234, 2]),
        (["−2,5", "1,5E-1"], {}, [-2.5, 0.15]),
        (["TRUE", "false"], {}, [1, 0]),
    ],
)
def test_numbers(write, cells, options, expected):
    path = write("item\tsize\na\t{}\nb\t{}\n".format(*cells))
    assert read_features(path, **options).values[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("cells", "first"), [(["1.234", "2"], 1.234), (["1.234", "2,5"], 1234), (["1,234", "2.5"], 1234)]
)
def test_a_mark_that_may_be_for_thousands_is_doubted(write, cells, first):
    with pytest.warns(InputWarning, match=f"line 2.*decimals or thousands. It was read as {first}"):
        assert read_features(write("item;size\na;{}\nb;{}\n".format(*cells))).values[0, 0] == first


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item\tsize\na\t1,234\nb\t2\n", r"line 2, column 2 \('size'\) holds '1,234'.*Set decimal"),
        ("item\tsize\na\t1,5\nb\t2.5\n", r"line 3, column 2 \('size'\) holds '2.5'.*one decimal mark"),
        ("item,size\na,1\n\nb,big\n", r"line 4, column 2 \('size'\) holds 'big'.*missing = \['big'\]"),
        ("item,size\na,1_0\nb,2\n", "holds '1_0'"),
        ("item,size\na,inf\nb,2\n", r"line 2, column 2 \('size'\) holds 'inf'"),
        ("item,size\na,1,5\nb,2,5\n", "line 2 has 3 cells, under 2 headings"),
        ('item,size\n"a,1\nb,2\n', "line 2 cannot be split.*quotation"),
        ("a,1,0\nb,0,1\n", "line 1 looks like data.*header = false"),
        ("a,1,oops,0.5\nb,0,1,2\n", "line 1 looks like data"),
        ("item,size\n", "headings but no data"),
        ("\n,,\n", "is empty"),
        ("item,size\na,1\n".encode("utf-16-le"), "not a text table.*encoding"),
        (workbook([["item", "size"], ["a", 1], ["b", "big"]]), r"sheet 'Sheet1', row 3, column B \('size'\)"),
        (workbook(FEATURES)[:-200], "cannot be read as a workbook"),
        (gzip.compress(b"item,size\na,1\n")[:-6], "cannot be read as a gzip file"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "bytes",
)
def test_faults_name_the_file_the_place_and_the_mend(write, content, message):
    with pytest.raises(InputError, match=f"data.csv.*{message}"):
        read_features(write(content))


def test_a_note_below_the_table_is_reported(write):
    with pytest.warns(InputWarning, match="from line 7 on was taken for a note"):
        assert read_features(write(text(FEATURES) + "\nSource: our lab\n")).items == tuple(ITEMS)


def test_sheets(write):
    path = write(workbook(FEATURES[:2], FEATURES), "book.xlsx")
    with pytest.warns(InputWarning, match="Only 'Sheet1' was read"):
        assert read_features(path).items == ("NA",)
    assert read_features(path, sheet="sheet2").items == read_features(path, sheet=3).items == tuple(ITEMS)
    with pytest.raises(InputError, match="Did you mean 'Sheet"):
        read_features(path, sheet="Sheets2")


def test_row_names_and_numbers_of_r_and_pandas(write):
    frame = pd.DataFrame({"item": ["a", "b"], "x": [1, 2], "y": [0.1, 0.7]})
    for source in (
        write('"x" "y"\n"a" 1 0.1\n"b" 2 0.7\n', "r.txt"),
        write(frame.to_csv()),
        frame,
        frame.set_index("item"),
    ):
        features = read_features(source)
        assert (features.items, features.features) == (("a", "b"), ("x", "y"))
        assert features.values.tolist() == [[1, 0.1], [2, 0.7]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colums": {}}, "no option 'colums'. Choose from columns"),
        ({"header": 0}, "counted from 1"),
        ({"header": 40}, "line 40 is empty"),
        ({"columns": {"itme": 1}}, "`columns` names 'itme'"),
        ({"columns": {"item": "sise"}}, "no column 'sise'. Its headings"),
        ({"encoding": "klingon"}, "Check `encoding`"),
        ({"items": ["a"], "by_position": True}, "not both"),
    ],
)
def test_bad_options(write, options, message):
    with pytest.raises(InputError, match=message):
        read_features(write(text(FEATURES)), **options)
