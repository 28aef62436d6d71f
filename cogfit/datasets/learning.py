"""Public logs of learning."""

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


PARTS = {
    "sfu_feedback/trials": Part(
        "learning",
        "239 people learn 4 labels for 8 items of 3 features; a block an experiment",
        ("sfu_feedback/*",),
        sfu_trials,
    ),
}
