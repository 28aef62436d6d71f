import pytest

import cogfit

LOG = "subject,trial,x,label,response\na,2,1,2,\na,1,0,1,2.0\nb,1,1,2,2\n"


def test_trials_are_put_in_order_and_a_blank_response_is_missed(write):
    frame = cogfit.read_learning(write(LOG), inputs="x").to_frame()
    assert frame[["subject", "trial", "label", "response"]].values.tolist() == [
        ["a", 1, "1", "2"],
        ["a", 2, "2", ""],
        ["b", 1, "2", "2"],
    ]


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ("b,2,0,1,late", {"inputs": "x"}, r"line 5, column 5 .*'late'.* missing = \['late'\]"),
        ("b,1,0,1,1", {"inputs": "x"}, "line 5 repeats trial 1 of 'b'"),
        ("b,2,,1,1", {"inputs": "x"}, "line 5, column 3 .* has no value"),
        ("", {"inputs": "label"}, "not part of the stimulus"),
        ("", {"inputs": "x", "covariates": "x"}, "line 3: 'x' changes within a run"),
        ("", {"inputs": "x", "options": 4}, "`options` goes with"),
        ("", {}, "no column 'item'.*inputs"),
        ("", {"inputs": "x", "where": {"label": 2}}, "A choice needs two or more"),
    ],
)
def test_faults_are_named(write, row, options, message):
    with pytest.raises(cogfit.InputError, match=message):
        cogfit.read_learning(write(LOG + row), **options)


def test_the_advice_on_a_stray_response_works(write):
    data = cogfit.read_learning(write(LOG + "b,2,0,1,late"), inputs="x", missing=["late"])
    assert data.to_frame()["response"].tolist() == ["2", "", "2", ""]


QUIZ = "subject,trial,item,feature,{}\na,1,oak,leaves,{}\na,1,oak,wings,{}\na,2,hen,,\n"


@pytest.mark.parametrize("spelling", [("yes", "no"), ("TRUE", "FALSE"), ("1.0", "0")])
def test_answers_about_features_are_read_in_any_spelling(write, spelling):
    answers = cogfit.read_learning(write(QUIZ.format("response", *spelling)))
    scored = cogfit.read_learning(write(QUIZ.format("correct", *spelling)), options=3)
    assert answers.to_frame()["response"].tolist() == ["yes", "no", ""]
    assert scored.to_frame()["correct"].tolist()[:2] == [1, 0] and scored.answered.sum() == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (QUIZ.format("correct", 1, 0), "Set `options`"),
        (QUIZ.format("response", 1, 2), "line 3, column 5 .*'2'.*aliases"),
        (QUIZ.format("response", "", ""), "no responses"),
        (QUIZ.format("response", 1, 0) + "a,2,oak,wings,0", "line 5: 'item' changes within a trial"),
    ],
)
def test_faults_in_answers_about_features_are_named(write, text, message):
    with pytest.raises(cogfit.InputError, match=message):
        cogfit.read_learning(write(text))


@pytest.mark.parametrize(
    ("column", "doubt"),
    [("block", "stretches of one task"), ("group", "different people"), ("condition", "not used")],
)
def test_a_block_or_group_that_may_mean_something_else_is_doubted(write, column, doubt):
    rows = [f"a,{trial},{trial % 2},{trial % 2},1,{trial // 2}" for trial in range(4)]
    path = write("\n".join([f"subject,trial,x,label,response,{column}", *rows]))
    with pytest.warns(cogfit.InputWarning, match=doubt):
        cogfit.read_learning(path, inputs="x")
    assert cogfit.read_learning(
        path, inputs="x", columns={"block": column}, covariates="block"
    ).covariates == ("block",)
