"""Public logs of learning."""

import warnings
from pathlib import Path

import pandas as pd

from cogfit.data.learning import Learning
from cogfit.datasets.part import Part


def sfu_trials(*paths: Path) -> Learning:
    """Each experiment is a block with its own rule and people. Its feedback is taken to show the label."""
    inputs = {f"Feature{k}Value": f"feature{k}" for k in (1, 2, 3)}
    names = {"TrialID": "trial", "CorrectResponse": "label", "Response": "response"} | inputs
    frames = []
    for path in paths:
        trials, block = pd.read_csv(path), path.stem.removesuffix("data")
        seconds = (trials.groupby("Subject")["FeedbackRT"].transform("median") / 1000).round()
        own = {
            "block": block,
            "subject": block + " " + trials["Subject"].astype(str),
            "feedback_seconds": seconds,
        }
        frames.append(trials[list(names)].rename(columns=names).assign(**own))
    return Learning(pd.concat(frames), list(inputs.values()))


def alien_trials(path: Path) -> Learning:
    """Each session is a block with its own rule. One of four keys answers both questions at once."""
    trials = pd.read_csv(path)
    inputs = {f"feature{k + 1}": trials["stimulus"].str[k].astype(int) for k in range(5)}
    shared = pd.DataFrame(inputs).assign(
        subject=trials["condition"].astype(str) + "-" + trials["subject"].astype(str),
        trial=trials["trial"],
        block="session " + trials["session"].astype(str),
        feedback=trials["test"] == 0,
        arm=trials["condition"].astype(str),
    )
    asked = {
        "dangerous": (trials["dangerous"] == 1, trials["response"] >= 3),
        "nutritious": (trials["nutricious"] == 1, trials["response"] % 2 == 0),
    }
    words = {True: "yes", False: "no"}
    frames = (
        shared.assign(question=question, label=label.map(words), response=response.map(words))
        for question, (label, response) in asked.items()
    )
    return Learning(pd.concat(frames), list(inputs))


def six_problem_trials(path: Path) -> Learning:
    """Each type is a block, and stimuli are in their logical order. Rows that were filled in after a person
    had reached the criterion are no responses, and are left out."""
    import rdata

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about R's classes of tables
        (trials,) = rdata.read_rda(path).values()
    trials = trials.dropna().astype(int)
    inputs = {f"feature{k + 1}": (trials["logstim"] - 1) // 2 ** (2 - k) % 2 for k in range(3)}
    frame = pd.DataFrame(inputs).assign(
        subject=trials["subj"].astype(str),
        trial=16 * (trials["block"] - 1) + trials["trial"],
        block="type " + trials["type"].map(dict(enumerate(["I", "II", "III", "IV", "V", "VI"], start=1))),
        label=trials["cat"].astype(str),
        response=trials["resp"].astype(str),
    )
    return Learning(frame, list(inputs))


PARTS = {
    "sfu_feedback/trials": Part(
        "learning",
        "239 people learn 4 labels for 8 items of 3 features; a block an experiment",
        ("sfu_feedback/*",),
        sfu_trials,
    ),
    "tylen_aliens/trials": Part(
        "learning",
        "52 people or pairs learn 2 properties of 32 items of 5 features; a block a rule",
        ("tylen_aliens/*",),
        alien_trials,
    ),
    "sixproblems/trials": Part(
        "learning",
        "240 runs on Shepard's six types of category, to criterion; a block a type",
        ("sixproblems/*",),
        six_problem_trials,
    ),
}
