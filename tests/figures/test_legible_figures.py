import re

import numpy as np
from matplotlib.colors import to_rgb

from kattn_core.attention.view import Attention
from kattn_core.figures import static
from kattn_core.figures.arcs import Arc, arcs_drawing
from kattn_core.figures.heatmaps import matrix_figure, query_key_figure
from kattn_core.figures.style import titled
from kattn_core.text.sentence import Sentence


def test_a_saved_matrix_has_light_numbers_on_dark_cells():
    figure = matrix_figure(Attention(("부산", "에"), np.array([[[[0.95, 0.05], [0.2, 0.8]]]])), (0, 0))
    colours = {text.get_text(): to_rgb(text.get_color()) for text in static._page([figure], None).axes[0].texts}
    assert colours == {".95": (1, 1, 1), ".80": (1, 1, 1), ".05": (0, 0, 0), ".20": (0, 0, 0)}


def test_a_saved_figure_of_queries_and_keys_keeps_its_signs_and_its_long_title():
    title = "The query of a rather long token, in a head of a rather late layer"
    figure = query_key_figure(["a", "b"], np.ones(2), np.array([[-1.0, -1], [1, 0]]), np.array([0.1, 0.9]), 1, title)
    page = static._page([figure], None)
    assert [" ".join(row.get_text().split()) for row in page.axes[0].get_yticklabels()] == [
        "a -2.00 → 10%",
        "b +1.00 → 90%",
    ]
    assert page.subfigs[0].get_suptitle().split() == title.split()


def test_a_korean_subtitle_wraps_between_words():
    words = ["가나다라마바사"] * 9
    lines = re.findall(">([^<]+)</span>", titled("제목", " ".join(words)))
    assert len(lines) > 1 and " ".join(lines).split() == words


def test_no_arrow_crosses_the_label_of_a_tokens_look_at_itself():
    first, last = (0, 1), (1, 2)
    arcs = [Arc(last, last, "0.92"), Arc(last, first, "0.04"), Arc(first, last, "0.99")]
    shapes = arcs_drawing(Sentence("부산"), arcs).lay_out(700)
    (label,) = (shape.x for shape in shapes if getattr(shape, "text", "") == "0.92")
    _, *others = (shape.points for shape in shapes if getattr(shape, "width", 0) == 1.5)
    assert len(others) == 2 and all(abs(points[foot][0] - label) > 12 for points in others for foot in (0, -1))
