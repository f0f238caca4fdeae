import numpy as np
from matplotlib.colors import to_rgb

from kattn_core.attention.view import Attention
from kattn_core.figures import static
from kattn_core.figures.matrices import matrix_figure, query_key_figure


def test_a_saved_matrix_has_light_numbers_on_dark_cells():
    figure = matrix_figure(Attention(("부산", "에"), np.array([[[[0.95, 0.05], [0.2, 0.8]]]])), (0, 0))
    colours = {text.get_text(): to_rgb(text.get_color()) for text in static._drawn(figure).axes[0].texts}
    assert colours == {".95": (1, 1, 1), ".80": (1, 1, 1), ".05": (0, 0, 0), ".20": (0, 0, 0)}


def test_a_saved_figure_of_queries_and_keys_keeps_its_signs_and_its_long_title():
    title = "The query of a rather long token, in a head of a rather late layer"
    figure = query_key_figure(["a", "b"], np.ones(2), np.array([[-1.0, -1], [1, 0]]), np.array([0.1, 0.9]), 1, title)
    page = static._drawn(figure)
    static._add_captions(page, figure.layout, None)
    assert [text.get_text() for text in page.axes[1].texts] == ["-2.00", "1.00"]
    assert [text.get_text() for text in page.texts] == [title]
