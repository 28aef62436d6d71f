import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cogfit
from cogfit import DeepLinear, Features, InputError, theory
from cogfit.plot.figures import draw

TABLE = theory.eight_items()


def predict(table=TABLE, categories=None, **options):
    (section,) = cogfit.derive_predictions(
        Features.from_frame(table, "world"), categories=categories, **options
    )._sections
    return section, {table.name.removeprefix("predicted_"): table.to_frame() for table in section.tables}


def test_a_study_of_one_feature_table_gets_a_report(tmp_path):
    TABLE.rename_axis("item").to_csv(tmp_path / "features.csv")
    study = tmp_path / "study.toml"
    study.write_text('[[features]]\nname = "world"\npath = "features.csv"\n[predictions]\ntau = 500\n')
    cogfit.run(study).save(tmp_path / "out")
    modes = pd.read_csv(tmp_path / "out/tables/predicted_modes.csv")
    s = np.linalg.svd(TABLE, compute_uv=False)
    assert modes["half_time"].tolist() == pytest.approx(500 / (2 * s) * np.log(s / 1e-3 - 1))
    assert "Predicted, not tested" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_findings_name_the_first_distinction_and_the_largest_illusion():
    section, _ = predict()
    assert "sets cedar, birch, poppy against trout, penguin, shark (mode 2" in section.findings[0]
    assert "“sparrow: swims”. The table has 0, but the network answers 0.61" in section.findings[1]


def test_without_categories_the_items_are_clustered_and_the_report_says_so():
    section, tables = predict()
    clusters = {frozenset(rows["item"]) for _, rows in tables["typicality"].groupby("category")}
    assert clusters == {frozenset(TABLE.index[k : k + 2]) for k in (0, 2, 4, 6)}
    assert any("clustered" in caveat for caveat in section.caveats)


def test_the_users_categories_premise_and_depth_are_used():
    categories = {"fish": ("Trout", "shark", "eel"), "tools": ("saw", "axe")}
    section, tables = predict(categories=categories, premise="Birch", depth=3)
    model = DeepLinear(TABLE, depth=3)
    assert tables["categories"][["category", "members"]].to_numpy().tolist() == [["fish", 2]]
    typicality = tables["typicality"].set_index("item")["typicality"]
    assert typicality.to_dict() == pytest.approx(
        model.typicality(["trout", "shark"])[["trout", "shark"]].to_dict()
    )
    for row in tables["induction"][::5].itertuples():
        assert row.projection == pytest.approx(model.induction("birch", row.time)[row.conclusion], abs=1e-9)
    assert [dropped.what for dropped in section.dropped] == ["1 of the members of fish"]


def test_a_misspelt_premise_is_refused():
    with pytest.raises(InputError, match="Did you mean 'birch'"):
        predict(premise="brich")


def test_the_plane_shows_items_parting_from_broad_to_fine():
    layers = predict()[0].charts[0].panels[1].layers
    paths = {
        end.names[0]: np.array([line.x, line.y]) for line, end in zip(layers[::2], layers[1::2], strict=True)
    }
    apart = [np.linalg.norm(paths["trout"] - paths[other], axis=0) for other in ("birch", "sparrow", "shark")]
    parted = [np.argmax(distance > distance[-1] / 2) for distance in apart]
    assert parted[0] < parted[1] < parted[2]
    assert apart[0][-1] > apart[2][-1] > 0.3


def test_the_order_of_a_table_changes_nothing(rng):
    table = pd.DataFrame(theory.balanced_tree((2, 3)))
    shuffled = table.iloc[rng.permutation(6), rng.permutation(9)]
    assert predict(table)[0].model_dump_json() == predict(shuffled)[0].model_dump_json()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "values",
    [
        np.eye(2),
        np.eye(20),
        np.ones((3, 3)),
        [[1], [2], [0]],
        [[1, -1], [-1, 1]],
        1e6 * TABLE,
        np.diag([1, 1e-4]),
    ],
)
def test_tiny_and_degenerate_tables_get_a_section(values):
    section, tables = predict(pd.DataFrame(values))
    assert section.findings and np.isfinite(tables["induction"]["projection"]).all()
    lines = [layer for panel in section.charts[0].panels for layer in panel.layers]
    assert all(np.isfinite([*line.x, *line.y]).all() for line in lines)


@pytest.mark.parametrize(
    ("values", "reason"),
    [([[1, 2]], "two or more"), (np.zeros((2, 2)), "other than 0"), (1e-4 * TABLE, "smaller a0")],
)
def test_a_table_with_nothing_to_learn_is_listed_as_dropped(values, reason):
    section, tables = predict(pd.DataFrame(values))
    assert not tables and reason in section.dropped[0].reason


@pytest.mark.slow
def test_the_figure_script_draws_what_it_is_asked_for(tmp_path):
    script = Path(__file__).parents[2] / "analyses" / "theory.py"
    subprocess.run([sys.executable, script, "typicality", "--out", tmp_path], check=True)
    (path,) = tmp_path.iterdir()
    assert path.name == "theory-typicality.png" and Image.open(path).format == "PNG"


def test_the_typicality_figure_shows_a_trained_network_on_the_theorys_line(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "analyses")
    from phenomena.organization import typicality

    items, features = draw(typicality(np.random.default_rng(0))).axes
    assert (items.get_xlabel(), features.get_xlabel()) == ("typicality v", "prototype u")
    for ax, count in ((items, 14), (features, 40)):
        theory, network = np.asarray(ax.collections[0].get_offsets()).T
        assert len(theory) == count and np.ptp(theory) > 0.1
        np.testing.assert_allclose(network, theory, atol=0.01)
