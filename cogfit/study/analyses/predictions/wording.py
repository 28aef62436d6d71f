"""The predictions in sentences."""

from cogfit.study.analyses.predictions.forecast import Forecast
from cogfit.study.phrases import number


def findings(found: Forecast) -> list[str]:
    name, modes = found.model.features.name, found.modes
    splits = modes[modes["negative_items"] != ""]
    if splits.empty:
        sentences = [f"Predicted, not tested: no mode of {name} sets some items against others."]
    else:
        first = splits.iloc[0]
        when = number(first["half_time"])
        among = (
            f"one of {first['tied'] + 1} simultaneous first contrasts"
            if first["tied"]
            else "the first contrast"
        )
        sentences = [
            f"Predicted, not tested: in {name}, {among} to be learned sets {first['positive_items']} against "
            f"{first['negative_items']} (mode {splits.index[0]}, half learned at t = {when})."
        ]
    for _, row in found.illusions[:1].iterrows():
        sentences.append(
            f"The largest illusion that the theory expects in {name} is “{row['item']}: {row['feature']}”. "
            f"The table has {row['target']:.3g}, but the network answers {number(row['peak'])} at "
            f"t = {number(row['peak_time'])} before it learns better."
        )
    return sentences


def caveats(found: Forecast) -> list[str]:
    model = found.model
    notes = [
        f"These follow from the theory and are no evidence for it. Times assume τ = {model.tau:g} "
        f"and a0 = {model.a0:g}; the order of the modes does not."
    ]
    if early := int((model.modes.s < 10 * model.a0).sum()):
        notes.append(
            f"In {model.features.name}, {early} of the modes are below 10 × a0. They start partly learned, "
            "so their half-times are early and out of order. Set a smaller a0 in [predictions]."
        )
    if found.clustered:
        notes.append(
            f"No category has two members in {model.features.name}, so its items were clustered and each "
            "cluster named after its most typical item. Clusters are coherent by construction. Add a "
            "[categories] table to ask about your own."
        )
    return notes


def methods(found: Forecast) -> str:
    model = found.model
    items, features = model.features.values.shape
    return (
        f"The table {model.features.name} ({items} items × {features} features, not centred or rescaled) "
        f"was decomposed into {model.modes.rank} modes, whose strengths followed the dynamics of a linear "
        f"network with {model.depth} weight layers (Saxe, McClelland & Ganguli, 2019; τ = {model.tau:g}, "
        f"a0 = {model.a0:g}). Typicality was the mean hidden similarity to a category's members after "
        "learning, and induction the projection of a new feature through the last hidden layer. "
        "Trajectories were projected on a plane fitted to the items' final distances by metric scaling."
    )
