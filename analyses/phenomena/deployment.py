"""How what is learned is put to use."""

import numpy as np

from cogfit import DeepLinear, theory

from .drawing import A0, RATE, TAU, chart, overlay, panel


def projection(rng):
    table, epochs = theory.eight_items(), np.arange(0, 3501, 25)
    model, run = DeepLinear(table, TAU, A0), theory.train(table, epochs, rng, networks=10, rate=RATE)
    items, features = ["penguin", "trout", "birch"], ["sings", "has feathers", "has gills", "has roots"]
    new_feature = overlay(
        epochs,
        [model.induction("sparrow", t)[items] for t in epochs],
        run.teach_feature([table.index.get_loc("sparrow")]).mean(axis=1)[:, table.index.get_indexer(items)],
        items,
    )
    new_item = overlay(
        epochs,
        [model.new_item("flies", t)[features] for t in epochs],
        run.teach_item([table.columns.get_loc("flies")]).mean(axis=1)[:, table.columns.get_indexer(features)],
        features,
    )
    return chart(
        panel(new_feature, "A new feature of the sparrow", "epochs before it is taught", "projection"),
        panel(new_item, "A new item that flies", "epochs before it is taught", "projection"),
    )
