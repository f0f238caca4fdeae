import io
import json
import re
import warnings
import zlib
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.text import Text
from PIL import Image

import kattn_core as kattn
from kattn_core import InputError, Sentence, Span
from kattn_core.figures import static
from kattn_core.figures.arcs import Arc, arcs_drawing
from kattn_core.figures.drawing import Lettering, Outline, extent
from kattn_core.figures.head_lines import model_drawing
from kattn_core.figures.heatmaps import grid_figure
from kattn_core.figures.markup import STYLE, shaded_paragraphs, shaded_words, with_heading
from kattn_core.figures.style import meta_of, titled, type_colour
from kattn_core.figures.tables import to_csv

TEXT = "이순신은 부산에 갔다."
NAME = Span(5, 7, "LC")
KLUE_TYPES = ("PS", "LC", "OG", "DT", "TI", "QT")


@pytest.fixture(scope="module")
def scan(tagger, sample):
    return kattn.scan(tagger, sample.select(6), baseline="word")


@pytest.fixture(scope="module")
def pictures(tagger, sample, scan):
    explained = kattn.explain(tagger, TEXT, span=NAME).figures()
    return {
        "head view": kattn.head_figure(tagger, TEXT, spans=[NAME]),
        "words": explained["words"],
        "arcs": explained["arcs"],
        "heatmap": scan.figures()["cohesion"],
        "atlas": kattn.atlas(tagger, sample.select(6)).figures()["atlas-map"],
        "effects": kattn.edit(tagger, sample.select(3)).figures()["effects"],
    }


def lettering(figure):
    """What a file shows, each with its box as parts of the page."""
    with static.rc_context({"font.family": static._fonts(), "text.parse_math": False} | static._LOOK):
        page = static._page([figure], None)
        page.draw_without_rendering()
        hidden = {label for axes in page.axes for label in axes.get_xticklabels() + axes.get_yticklabels()}
        texts = [text for text in page.findobj(Text) if text.get_visible() and text.get_text() and text not in hidden]
        return {
            text.get_text().strip(): text.get_window_extent().transformed(page.transFigure.inverted()) for text in texts
        }


@pytest.mark.parametrize("name", ["head view", "words", "arcs", "heatmap", "atlas", "effects"])
def test_a_picture_is_a_column_wide_with_whole_type_of_seven_points(pictures, name, tagger):
    with warnings.catch_warnings(action="error"):  # as for a letter that no font has
        pdf = static.figure_bytes(pictures[name], "pdf")
    streams = re.findall(rb"/FlateDecode[^>]*>>\nstream\n(.*?)\nendstream", pdf, re.DOTALL)
    sizes = re.findall(rb"/F\d+ ([\d.]+) Tf", b"".join(map(zlib.decompress, streams)))
    assert sizes and min(map(float, sizes)) >= 7
    assert b"/MediaBox [ 0 0 237.6 " in pdf and b"/Type3" not in pdf
    shown = lettering(pictures[name])
    assert [text for text, box in shown.items() if min(box.min) < 0 or max(box.max) > 1] == []
    assert not re.search(f"torch|{tagger.info.revision[:10]}|weighting", " ".join(shown))


def test_each_mark_has_a_key(pictures):
    assert {"For the answer", "Against it", "Asked about"} <= lettering(pictures["words"]).keys()
    assert "95% interval" in lettering(pictures["effects"])
    marks = {"circle": np.array([[True, False]]), "star": np.array([[False, True]])}
    assert {"Stands out", "Stands out under every baseline"} <= lettering(grid_figure([[0, 1]], "", marks=marks)).keys()


def test_settings_and_hashes_are_in_the_metadata_and_the_caption(scan, tagger, tmp_path):
    figure = scan.figures()["cohesion"]
    (caption,) = {kattn.save_figure(figure, tmp_path / f"a.{kind}") for kind in ("pdf", "svg", "png")}
    wanted = ("Cohesion.", "6 sentences of sample", "baseline = word", "★ marks", tagger.info.revision[:10])
    assert [part for part in wanted if part not in caption] == []
    png = Image.open(tmp_path / "a.png").text
    assert png["Description"] == caption and json.loads(png["Source"])["revision"].startswith(tagger.info.revision)
    assert ElementTree.parse(tmp_path / "a.svg").find(".//{*}description").text == caption
    assert "baseline = word".encode("utf-16-be") in (tmp_path / "a.pdf").read_bytes()


def test_a_head_views_lines_are_the_models_attention_between_its_positions(tagger):
    shapes = kattn.head_figure(tagger, TEXT, (1, 2), marked=[Span(5, 7, "my stretch")]).lay_out(370)
    weights, tokens = kattn.attend(tagger, TEXT).weights[1, 2], kattn.analyze(tagger, TEXT)["tokens"]
    rows = sorted({shape.y for shape in shapes if isinstance(shape, Lettering)})[2:]
    for y, token in zip(rows, tokens, strict=True):
        texts = [shape.text for shape in shapes if isinstance(shape, Lettering) and shape.y == y]
        assert texts[-4:] == [str(token["position"]), token["tag"], token["label"], token["label"]]
        assert ("my stretch" in texts) == (token["start"] == 5)
    drawn, marked = np.zeros_like(weights), [5 <= token["start"] < 7 for token in tokens]
    for line in (shape for shape in shapes if isinstance(shape, Outline) and shape.width):
        query, key = (np.abs(np.array(rows) - y).argmin() for _, y in line.points)
        drawn[query, key] = line.opacity
        assert (line.colour == type_colour("my stretch")) == (marked[query] or marked[key])
    assert drawn == pytest.approx(weights, abs=0.01)


def test_a_model_view_draws_each_head_in_its_own_place():
    weights = np.zeros((3, 2, 2, 2))
    weights[2, 1, 0, 1] = 0.5
    shapes = model_drawing(weights, range(1, 3)).lay_out(370)
    (line,) = (shape for shape in shapes if isinstance(shape, Outline))
    _, _, head, _, layer = (shape for shape in shapes if isinstance(shape, Lettering))
    (left, top), (right, lower) = line.points
    assert (head.text, layer.text, line.opacity) == ("1", "2", 0.5) and left < head.x < right and top < lower < layer.y


def test_users_text_stays_text_in_a_file_and_on_a_page():
    text = r"$\oops{$ <b>&amp; :smile: 값" + "\x07"
    arcs = arcs_drawing(Sentence(text), [Arc((0, 8), (9, 12))])
    for figure in (arcs, shaded_words([(text, 1, False)], 1).drawing, grid_figure([[1.0]], titled(text))):
        assert ElementTree.fromstring(static.figure_bytes(figure, "svg")).findall(".//{*}use")
        assert r"$\oops{$" in " ".join(lettering(figure))
    assert not re.search(r"<b>|\$|:smile:", arcs.html())


def test_a_shaded_sentence_wraps_and_gives_its_share_once():
    sentence = "The Eiffel Tower was finished in 1889, and stands by the Seine in Paris."
    shapes = shaded_words([(sentence, 1.5, False)], 2).drawing.lay_out(370)
    texts = [shape.text for shape in shapes if isinstance(shape, Lettering)]
    assert extent(shapes)[0] <= 370 and " ".join(texts[::2]) == sentence and texts.count("+1.50") == 1


def test_a_saved_prompt_starts_a_row_for_each_paragraph_and_says_whose_it_is():
    shaded = shaded_paragraphs([[("First", 3), ("가.", 1), ("나.", 2)], [("Second", 0), ("다.", 0)]], 4)
    rows = {shape.text: shape.y for shape in shaded.drawing.lay_out(370) if isinstance(shape, Lettering)}
    assert rows["First"] < rows["가."] == rows["나."] < rows["Second"] < rows["다."]
    assert meta_of(with_heading("Query", shaded).drawing)["caption"].startswith("Query: ")


def test_figures_stand_side_by_side_and_a_size_too_small_is_refused(scan, pictures, tmp_path):
    pair = [kattn.heatmap_figure(scan.heatmap("cohesion"), measure) for measure in ("score", "excess")]
    caption = kattn.save_figure(pair, tmp_path / "pair.png")
    assert Image.open(tmp_path / "pair.png").width == 2 * 990 and "Score" in caption and "Excess" in caption
    kattn.save_figure(pictures["words"], tmp_path / "wide.png", size=7)
    assert Image.open(tmp_path / "wide.png").width == 2100
    long = shaded_words([("부산에", 1, False)] * 60, 1).drawing
    with pytest.raises(InputError, match=r"needs 3.3 by (\d\.\d) inches") as refusal:
        kattn.save_figure(long, tmp_path / "low.png", size=(3.3, 2))
    kattn.save_figure(long, tmp_path / "low.png", size=(3.3, float(re.search(r"by ([\d.]+)", str(refusal.value))[1])))


@pytest.mark.parametrize(("view", "name"), [("matrix", "matrix"), ("model", "model-view")])
def test_the_other_views_of_attention_save_too(run, tagger, tmp_path, view, name):
    assert run(f"analyze --model MODEL --head 1.2 --view {view} --figures out", TEXT)[0] == 0
    figure = kattn.head_figure(tagger, TEXT, (1, 2), view=view)
    assert (tmp_path / f"out/{name}.txt").read_text(encoding="utf-8") == f"{meta_of(figure)['caption']}\n"
    if view == "matrix":
        np.testing.assert_allclose(figure.data[0].z, kattn.attend(tagger, TEXT).weights[1, 2], atol=1e-4)


def test_the_command_saves_every_picture_with_its_caption(run, tagger, tmp_path):
    code, _, err = run("analyze --model MODEL --entities 5-7-LC --head 1.2 --figures out/new", TEXT)
    assert code == 0 and "head-view" in err
    assert {path.suffix for path in (tmp_path / "out/new").glob("head-view.*")} == {".pdf", ".svg", ".png", ".txt"}
    caption = meta_of(kattn.head_figure(tagger, TEXT, (1, 2), spans=[NAME]))["caption"]
    assert (tmp_path / "out/new/head-view.txt").read_text(encoding="utf-8") == f"{caption}\n"
    refusals = {"--head 1.2": "and --figures", "--view model": "Give --figures"}
    refusals |= {"--figures out/new/head-view.txt": "Can't write in"}
    for flags, message in (refusals | {"--head 9.9 --figures a": "9.9"}).items():
        code, out, err = run(f"analyze --model MODEL {flags}", TEXT)
        assert (code, out) == (2, "") and message in err


@pytest.mark.parametrize("seed", range(20))
def test_arcs_wrap_to_a_phone_and_lose_no_word_and_no_arrow(seed):
    random = np.random.default_rng(seed)
    words = ["".join(random.choice(list("가나다Wil"), random.integers(1, 7))) for _ in range(8)]
    text = " ".join(words)
    places = [match.span() for match in re.finditer(r"\S+", text)]
    links = {(0, 7), *map(tuple, random.integers(8, size=(4, 2)))}
    arcs = [Arc(places[query], places[key], "head 10.11") for query, key in links]
    shapes = arcs_drawing(Sentence(text), arcs).lay_out(340)
    assert extent(shapes)[0] <= 350
    assert [shape.text for shape in shapes if isinstance(shape, Lettering) and not shape.halo] == words
    assert sum(isinstance(shape, Outline) and not shape.width for shape in shapes) == len(arcs)


def test_a_new_type_never_has_the_colour_of_one_of_klues():
    new = {type_colour(f"TYPE{number}") for number in range(200)}
    assert len(new) > 5 and type_colour("PER") == type_colour("PS")
    for first, second in combinations([*new, *map(type_colour, KLUE_TYPES)], 2):
        assert np.linalg.norm(np.subtract(to_rgb(first), to_rgb(second))) > 0.25, (first, second)


def test_a_download_says_that_values_gained_an_apostrophe():
    guarded, clean = (pd.read_csv(io.BytesIO(to_csv(pd.DataFrame({"text": [first, "b"]})))) for first in ("=a", "a"))
    assert "apostrophe before 1 value in 'text'" in guarded["kattn_note"][0] and list(clean) == ["text"]


def test_the_style_sheet_has_nothing_that_a_sanitiser_takes_for_a_tag():
    assert re.findall("<[^>]*>?", STYLE) == ["<style>", "</style>"]
