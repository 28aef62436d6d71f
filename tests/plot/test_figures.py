import pytest

from cogfit.plot.figures import draw
from cogfit.results import Chart, Line, Panel, Points


@pytest.mark.parametrize(("second_color", "under_figure", "in_panels"), [(0, 1, 0), (1, 0, 2)])
def test_panels_share_a_legend_only_if_it_is_true_of_both(second_color, under_figure, in_panels):
    panels = [Panel(layers=[Line(x=[0, 1], y=[0, 1], label="a", color=c)]) for c in (0, second_color)]
    figure = draw(Chart(name="", caption="", panels=panels))
    assert len(figure.legends) == under_figure
    assert sum(ax.get_legend() is not None for ax in figure.axes) == in_panels


def test_names_of_crowded_points_do_not_cover_each_other():
    points = Points(
        x=[0, 0.5, 0.5, 0.5, 1], y=[0, 0.5, 0.5, 0.5, 1], names=["ant", "bee", "cat", "dog", "eel"]
    )
    (ax,) = draw(Chart(name="", caption="", panels=[Panel(layers=[points])])).axes
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) == 5
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 5
