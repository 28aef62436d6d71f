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
