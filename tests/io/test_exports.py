"""Exports of surveys, experiments and statistics packages, and the advice that a refusal gives."""

import bz2
import csv
import io
import json
import re
import sys
import tomllib
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

from cogfit.errors import InputError, collect_warnings
from cogfit.io import read_features, read_induction, read_rdms, read_typicality

pytestmark = pytest.mark.filterwarnings("error::cogfit.errors.InputWarning")

RATINGS = {"robin": 6.25, "émeu": 1.1, "hen": 3.0}
FRAME = pd.DataFrame({"item": list(RATINGS), "category": "bird", "rating": list(RATINGS.values())})
BIRD = {"constants": {"category": "bird"}}


def means(source, **options):
    return read_typicality(source, **options).to_frame().groupby("item")["rating"].mean().to_dict()


def advised(read, source, **options):
    """The result of following the first setting that the refusal gives."""
    with pytest.raises(InputError) as refusal:
        read(source, **options)
    setting = re.search(r"""\w+ = (\{.*?\}|\[.*?\]|"[^"]*"|[0-9]+)""", str(refusal.value))[0]
    ((key, value),) = tomllib.loads(setting).items()
    return read(source, **options | {key: options[key] | value if key in options else value})


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    "save",
    [
        lambda stem: FRAME.to_parquet(f"{stem}.parquet"),
        lambda stem: FRAME.to_feather(f"{stem}.feather"),
        lambda stem: FRAME.to_stata(f"{stem}.dta", write_index=False, version=118),
        lambda stem: pyreadstat.write_sav(FRAME, f"{stem}.sav"),
        lambda stem: FRAME.to_json(f"{stem}.json"),
        lambda stem: FRAME.to_json(f"{stem}.json", orient="records", indent=2),
        lambda stem: FRAME.to_json(f"{stem}.json", orient="split"),
        lambda stem: FRAME.to_json(f"{stem}.json", orient="table"),
        lambda stem: FRAME.to_json(f"{stem}.jsonl", orient="records", lines=True),
        lambda stem: FRAME.to_csv(f"{stem}.csv.zip", index=False),
        lambda stem: FRAME.to_csv(f"{stem}.csv.xz", index=False),
    ],
)
def test_every_format_gives_the_same_ratings(tmp_path, save):
    save(tmp_path / "a")
    assert means(tmp_path / "a.*") == RATINGS


def test_r_files(request):
    """They hold `FRAME`, with a factor of items. The workspace also has a table called pilot."""
    assert means(request.path.with_name("ratings.rds")) == RATINGS
    with pytest.raises(InputError, match=r"Set `variable` to one of .*pilot"):
        means(request.path.with_name("ratings.rda"))
    assert means(request.path.with_name("ratings.rda"), variable="ratings") == RATINGS


def test_value_labels_name_the_items_and_leave_the_ratings_numbers(tmp_path):
    coded = pd.DataFrame({"item": [1, 2, 3], "rating": [7, 1, 4]})
    labels = {"item": dict(enumerate(RATINGS, 1)), "rating": {1: "odd", 7: "very typical"}}
    pyreadstat.write_sav(coded, str(tmp_path / "a.sav"), variable_value_labels=labels)
    coded.to_stata(tmp_path / "a.dta", write_index=False, value_labels=labels, version=118)
    for path in tmp_path.iterdir():
        assert means(path, **BIRD) == {"robin": 7, "émeu": 1, "hen": 4}


def test_fractions_in_a_typed_table_stay_exact_as_numbers_and_as_labels(tmp_path):
    frame = pd.DataFrame({"rating": [0.1, 1 / 3], "premise1": "a", "conclusion": [1.5, 2.5]})
    frame.to_parquet(tmp_path / "a.parquet")
    read = read_induction(tmp_path / "a.parquet").to_frame()
    assert (read["conclusion"].tolist(), read["rating"].tolist()) == (["1.5", "2.5"], [0.1, 1 / 3])


@pytest.mark.parametrize(("name", "module"), [("a.sav", "pyreadstat"), ("a.parquet", "pyarrow.parquet")])
def test_an_absent_library_is_named(write, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=f"pip install {module.partition('.')[0]}"):
        means(write(b"x", name))


@pytest.mark.parametrize("name", ["a.sav", "a.dta", "a.rds", "a.parquet", "a.json", "a.zip", "a.bin"])
def test_a_binary_file_is_never_blamed_on_its_encoding(write, name):
    with pytest.raises(InputError, match=name) as refusal:
        means(write(b"\x89\x01\0\0\x07\xff" * 40, name))
    assert "encoding" not in str(refusal.value).replace("test_a_binary", "")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_its_mark(write, encoding):
    assert advised(means, write(FRAME.to_csv(index=False).encode(encoding))) == RATINGS


def test_symbols_do_not_make_utf8_look_western(write):
    assert read_features(write(bz2.compress("item,a\n✓,5\nniño,9\n".encode()))).items == ("✓", "niño")


@pytest.mark.parametrize(
    "form",
    [
        "['{}']",
        "[{}]",
        '{{"Q0": {}}}',
        '{{"Q0": "{}"}}',
        "{} - very typical",
        "{} (odd)",
        "Odd ({})",
        "{}= odd",
        "num_{}",
    ],
)
def test_wrapped_and_labelled_answers(write, form):
    path = write(as_csv([("item", "rating"), ("a", form.format(7)), ("b", 4), ("c", form.format(1))]))
    assert means(path, **BIRD) == {"a": 7, "b": 4, "c": 1}


@pytest.mark.parametrize(
    "cell", ["['7', '5']", "3 - 4", "7 apples", "2-Jan", "8 - don't know", "1 - 2 times"]
)
def test_what_is_not_one_answer_is_refused(write, cell):
    with pytest.raises(InputError, match="line 3"):
        means(write(as_csv([("item", "rating"), ("a", 1), ("b", cell)])), **BIRD)


def test_ages_with_semicolons_do_not_decide_the_delimiter(write):
    path = write("item,rating,time\na,9,4;6\nb,skip,4;6\n")
    assert means(path, missing="skip", **BIRD) == {"a": 9}


def test_a_matrix_with_an_item_called_item2(write):
    rdms = read_rdms(write(",b,item2,a\nb,0,1,2\nitem2,1,0,3\na,2,3,0\n"), measure="distance")
    assert (rdms.items, rdms.values.tolist()) == (("b", "item2", "a"), [[1, 2, 3]])


def test_percentages(write):
    assert read_features(write("item;a;b\nx;90%;3\ny;12,5 %;0\n")).values.tolist() == [[0.9, 3], [0.125, 0]]
    with pytest.raises(InputError, match="80 among percentages"):
        read_features(write("item,a\nx,90%\ny,80\n"))


def jspsych(responses):
    trials = [{"trial_type": "welcome", "response": "q"}]
    return trials + [
        {"trial_type": "likert", "item": i, "response": responses(r)} for i, r in RATINGS.items()
    ]


def test_jspsych_and_jatos(write):
    options = {"columns": {"rating": "response"}, **BIRD}
    trials = jspsych(lambda rating: {"Q0": rating})
    assert advised(means, write(json.dumps(trials), "a.json"), **options) == RATINGS
    assert advised(means, write(json.dumps({"id": 1, "trials": trials}), "a.json"), **options) == RATINGS
    options |= {"where": {"trial_type": "likert"}}
    two = jspsych(lambda rating: {"sure": "no", "Q1": rating})
    assert advised(means, write(json.dumps(two), "a.json"), **options) == RATINGS
    page = [{"trial_type": "likert", "response": RATINGS}]
    assert means(write(json.dumps(page), "a.json"), **options) == RATINGS
    options["columns"] |= {"subject": "result"}
    assert read_typicality(write(f"{json.dumps(trials)}\n" * 2, "a.txt"), **options).subjects == ("1", "2")


def test_rows_without_an_item_can_be_left_out_as_advised(write):
    assert advised(means, write("item,rating\n,space\na,1\nb,2\n"), **BIRD) == {"a": 1, "b": 2}


def test_the_only_column_of_responses_is_never_to_be_ignored(write):
    with pytest.raises(InputError, match="numeric values") as refusal:
        means(write("item,rating\na,odd\nb,usual\n"), **BIRD)
    assert "ignore" not in str(refusal.value).partition("holds")[2]


@pytest.mark.parametrize("headings", ["Concept,Feature,Prod_Freq,Rank", "word,property,count,rank"])
def test_pairs_under_other_headings(write, headings):
    path = write(f"{headings}\nrobin,flies,20,1\nrobin,sings,10,2\neagle,flies,15,1\n")
    table = advised(read_features, path).to_frame()
    assert table.loc[["robin", "eagle"], ["flies", "sings"]].to_numpy().tolist() == [[20, 10], [15, 0]]


@pytest.mark.parametrize("groups", [",Movement,,Size", "kind,Movement,Movement,Size"])
def test_headings_under_the_names_of_their_groups(write, groups):
    table = read_features(write(f"{groups}\nitem,flies,swims,small\nrobin,1,0,1\neel,0,1,0\n"))
    assert (table.features, table.values.tolist()) == (("flies", "swims", "small"), [[1, 0, 1], [0, 1, 0]])


@pytest.mark.parametrize(("cell", "message"), [("#REF!", "'#REF!'"), ("#N/A", "#N/A"), ("=A2", "no value")])
@pytest.mark.parametrize("row", [2, 3])
def test_a_failed_cell_is_never_a_blank(tmp_path, cell, message, row):
    book = openpyxl.Workbook()
    book.active.title = "notes"
    sheet = book.create_sheet("arguments")
    for cells in (("premise1", "conclusion", "rating", "premise2"), ("a", "c", 1, "b"), ("b", "c", 2, "d")):
        sheet.append(cells)
    sheet.cell(row, 4, cell)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=f"row {row}.*{message}"):
        read_induction(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("name", "sheet", "message"),
    [("error.xls", None, "row 3, .*'#REF!'"), ("error.ods", "arguments", "row 5, column D .*'#DIV/0!'")],
)
def test_an_error_in_an_xls_or_ods_file(request, name, sheet, message):
    """The ods is as LibreOffice saves it: rows and cells repeat, and another sheet has an error too."""
    with pytest.raises(InputError, match=message):
        read_induction(request.path.with_name(name), sheet=sheet)


def test_a_formula_counts_only_if_it_was_calculated(tmp_path):
    for name, value in (("done.xlsx", 5), ("postponed.xlsx", 0)):
        with xlsxwriter.Workbook(tmp_path / name) as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["item", "rating"])
            sheet.write(1, 0, "a")
            sheet.write_formula(1, 1, "=2+3", None, value)
    assert means(tmp_path / "done.xlsx", **BIRD) == {"a": 5}
    with pytest.raises(InputError, match="saved with no value"):
        means(tmp_path / "postponed.xlsx", **BIRD)


def test_a_zip_of_several_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "x")
        archive.writestr("b.csv", "x")
    with pytest.raises(InputError, match=r"holds 2 files\. Unpack"):
        means(tmp_path / "a.zip")


def qualtrics(tags, wordings):
    """A German export of a preview and two people, with these three questions about items."""
    columns = [
        ("StartDate", "Startdatum", "startDate", ["2024-01-01"] * 3),
        ("EndDate", "Enddatum", "endDate", ["2024-01-01"] * 3),
        ("Status", "Antworttyp", "status", [1, 0, 0]),
        ("ResponseId", "Antwort-ID", "_recordId", ["R_p", "R_a", "R_b"]),
        *zip(tags, wordings, tags, ([1, 7, 6], [1, 4, "3 - mittel"], [7, 1, 2]), strict=True),
        ("Q1_DO_1", "Wie typisch? - Anzeigereihenfolge - robin", "QID1_DO", [1, 2, 3]),
        ("Q8_Erster Klick", "Zeit - Erster Klick", "QID8_FIRST_CLICK", [1.5, 2, 3]),
        ("Q8_Letzter Klick", "Zeit - Letzter Klick", "QID8_LAST_CLICK", [1.5, 2, 3]),
        ("Q9", "Wie alt sind Sie?", "QID9", [20, 21, 22]),
        ("PROLIFIC_PID", "PROLIFIC_PID", "PROLIFIC_PID", "abc"),
    ]
    rows = [(tag, text, json.dumps({"ImportId": code}), *cells) for tag, text, code, cells in columns]
    return as_csv(zip(*rows, strict=True))


@pytest.mark.parametrize(
    ("tag", "wording"),
    [
        ("Q1_{}", "Wie typisch? - {}"),
        ("typ_{}", "Wie - bitte - typisch? - {}"),
        ("{}_Q1", "{} - Wie typisch?"),
        ("Q{}", "How typical is a {}?"),
        ("Q{}", "{}"),
    ],
)
def test_qualtrics_in_any_language(write, tag, wording):
    expected = {"robin": 6.5, "hen": 3.5, "polar bear": 1.5}
    path = write(qualtrics([tag.format(k) for k in (1, 2, 3)], list(map(wording.format, expected))))
    with collect_warnings() as doubts:
        for source in (path, pd.read_csv(path), write("Pilot\n\n" + path.read_text(), "titled.csv")):
            assert means(source, layout="people_as_rows", **BIRD) == expected
        kept = means(
            path, layout="people_as_rows", aliases={"Q9": "age", tag.format(1): "x"}, scale=(1, 30), **BIRD
        )
    assert kept == {"x": 6.5, "hen": 3.5, "polar bear": 1.5, "age": 21.5}
    assert re.search("previews.*left out: Q9, PROLIFIC_PID", " ".join(doubts))


def test_meadows_files_of_one_task_and_of_several_people(write):
    task = {
        "task": {"task_type": "multiarrange"},
        "stimuli": [{"name": f"{n}.png"} for n in "abc"],
        "rdm": [1, 2, 3],
    }
    one = read_rdms(write(json.dumps(task), "a.json"), measure="distance")
    assert (one.items, one.values.tolist()) == (("a", "b", "c"), [[1, 2, 3]])
    both = read_rdms(write(json.dumps({"x": task, "y": task}), "a.json"), measure="distance")
    assert both.subjects == ("x", "y")
    pairs = write(one.to_frame().iloc[:, :3].to_json(orient="records"), "b.json")
    assert np.array_equal(read_rdms(pairs, measure="distance").values, one.values)


def test_typed_ratings_in_qualtrics_are_read_and_typed_comments_are_not(write):
    columns = [(tag, tag, tag, "1") for tag in ("StartDate", "EndDate", "ResponseId")]
    for k, (item, rating) in enumerate(RATINGS.items()):
        columns.append((f"Q{k}", f"How typical is a {item}?", f"QID{k}_TEXT", rating))
    columns.append(("Q9", "Any comments for us?", "QID9_TEXT", "none at all"))
    rows = [(tag, text, json.dumps({"ImportId": code}), cell) for tag, text, code, cell in columns]
    with collect_warnings():
        assert means(write(as_csv(zip(*rows, strict=True))), layout="people_as_rows", **BIRD) == RATINGS


@pytest.mark.parametrize(
    ("labels", "values"),
    [({1: "yes", 2: "no"}, [1, 0]), ({1: "2 - often", 2: "1"}, [2, 1]), ({1: "rare", 2: "common"}, [1, 2])],
)
def test_value_labels_that_state_a_value_overrule_their_codes(tmp_path, labels, values):
    frame = pd.DataFrame({"item": ["hen", "oak"], "flies": [1.0, 2.0], "size": [0.5, 1.5]})
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels={"flies": labels})
    assert read_features(tmp_path / "a.sav").to_frame()["flies"].tolist() == values


@pytest.mark.parametrize("cell", [np.array(["owl", "robin"]), "['owl' 'robin']", 'c("owl", "robin")'])
def test_lists_of_premises_from_arrow_numpy_and_r(cell):
    frame = pd.DataFrame({"premises": [cell, "owl"], "conclusion": "hen", "rating": [5, 3]})
    assert read_induction(frame).to_frame()["premises"].tolist() == [("owl", "robin"), ("owl",)]


@pytest.mark.parametrize("second", ["premise.1", "premise_b"])
def test_a_column_of_premises_is_not_dropped_in_silence(write, second):
    path = write(f"premise,{second},conclusion,rating\nowl,robin,hen,5\n")
    with pytest.warns(match="was not read as a premise"):
        read_induction(path)
    read = read_induction(path, columns={"premise1": "premise", "premise2": second})
    assert read.to_frame()["premises"].tolist() == [("owl", "robin")]


def test_joined_files_whose_columns_change_order_are_refused(write):
    with pytest.raises(InputError, match="line 3 repeats the headings in another order"):
        means(write("item,rating,sure\nhen,7,1\nitem,sure,rating\nhen,1,6\n"), **BIRD)
