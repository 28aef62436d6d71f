"""What a log of learning cannot hold, and what it may hold but probably does not mean."""

from collections.abc import Sequence

import pandas as pd

from cogfit.data.learning import RUN
from cogfit.errors import InputError, warn
from cogfit.io.options import TableOptions
from cogfit.io.tables.table import Table
from cogfit.io.tables.times import stray_times

ENOUGH = 10
"""So many answers do not all match their feedback by chance."""


def check_order(frame: pd.DataFrame, tables: Sequence[Table]) -> None:
    repeated = frame.duplicated([*RUN, "trial", "question", "feature"])
    if repeated.any():
        (file, row), (subject, trial) = repeated.idxmax(), frame.loc[repeated, ["subject", "trial"]].iloc[0]
        raise InputError(
            f"{tables[file].origin}, {tables[file].line_name(row)} repeats trial {trial:g} of {subject!r}. "
            "Number each person's trials through the whole task. A `block` is a separate task, with a rule "
            "of its own, and a `question` tells apart the answers on one trial."
        )
    if gaps := int((frame.sort_values("trial").groupby(RUN)["trial"].diff() > 1).sum()):
        warn(
            f"{tables[0].origin}: the trial numbers skip in {gaps:,} places. Only the trials that are listed "
            "teach the models, so keep the rows of missed trials, with a blank response."
        )


def check_constant(
    frame: pd.DataFrame, tables: Sequence[Table], within: list[str], columns: Sequence[str], fault: str
) -> None:
    for column in columns:
        changed = frame[column] != frame.groupby(within)[column].transform("first")
        if changed.any():
            file, row = changed.idxmax()
            raise InputError(
                f"{tables[file].origin}, {tables[file].line_name(row)}: {column!r} changes within a {fault}."
            )


def doubt_design(
    frame: pd.DataFrame, what: str, stimulus: list[str], covariates: Sequence[str], options: TableOptions
) -> None:
    """Logs often use `block` for a stretch of one task, and `group` for a condition that everybody meets."""
    if (frame.groupby("subject")["group"].nunique() > 1).any():
        warn(
            f"{what}: some subjects appear in several groups, and are taken for different people. If they "
            'are the same, set columns = {block = "group"} and covariates = ["block"].'
        )
    if "condition" in frame and "condition" not in (*covariates, *stimulus):
        warn(
            f"{what}: `condition` changes within a run of trials, so it is not used. If each condition is a "
            'task of its own, set columns = {block = "condition"} and covariates = ["block"].'
        )
    confirmed = "block" in options.columns or any(
        frame.groupby(["group", "subject"])[column].nunique().max() > 1 for column in covariates
    )
    if not confirmed and (sign := _sign_of_one_task(frame, stimulus)):
        warn(
            f"{what}: {sign}, but each is fitted as a new task, learned from nothing. If they are stretches "
            'of one task, set ignore_columns = ["block"] and number the trials through it. If not, confirm '
            'it with columns = {block = "block"}.'
        )
    if "label" in frame:
        answered = frame[(frame["response"] != "") & (frame["label"] != "")]
        right = answered["label"] == answered["response"]
        if len(right) >= ENOUGH and not right.all() and (answered["feedback"] == right).all():
            warn(
                f"{what}: `feedback` is 0 just when the response is wrong, so errors teach the models "
                'nothing. If it says whether people were right, set ignore_columns = ["feedback"].'
            )


def _sign_of_one_task(frame: pd.DataFrame, stimulus: list[str]) -> str:
    if frame["block"].nunique() < 2:
        return ""
    cases = frame.assign(label=frame.get("label", "")).groupby(["group", "subject", "question", *stimulus])
    counts = cases[["block", "label"]].nunique()
    if (counts["block"] > 1).mean() > 0.5 and (counts["label"] == 1).all():
        return "a person's blocks teach the same thing"
    trials = frame[[*RUN, "trial"]].drop_duplicates()
    several = trials.groupby(["group", "subject"])["block"].nunique().max() > 1
    run_on = several and not trials.duplicated(["group", "subject", "trial"]).any()
    return "the trial numbers run on from block to block" if run_on else ""


def doubt_values(frame: pd.DataFrame, tables: Sequence[Table], columns: Sequence[str]) -> None:
    """One code such as 999 among inputs or covariates would decide the fit."""
    for column in frame[list(dict.fromkeys(columns))].select_dtypes("number"):
        if strays := stray_times(frame[column].to_numpy()):
            file, row = (frame[column] == strays[0]).idxmax()
            place, code = tables[file].place(row, tables[file].column(str(column))), f"{strays[0]:.10g}"
            warn(
                f"{place} holds {code}, far from the other values. If it is a code, correct it, or set "
                f'exclude = {{"{column}" = {code}}}.'
            )
