import csv
import io
import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tiny

import kattn_core as kattn
from kattn_core import Corpus, InputError, Sentence, Slice, Span
from kattn_core.figures.charts import distribution_figure
from kattn_core.figures.static import figure_bytes
from kattn_core.figures.tables import frame, to_csv
from kattn_core.patterns.catalogue import PAPER_PATTERNS
from kattn_core.scans.presenter import top_heads_table

MARKUP = '=SUM(A1) </script><b>굵게</b> & "부산에" $x$'


@pytest.fixture(scope="module")
def scan(tagger, sample):
    return kattn.scan(tagger, replace(sample.select(60), name="기사_100%.txt"))


@pytest.fixture(scope="module")
def hostile(family_model):
    start = MARKUP.index("부산")
    return kattn.scan(
        family_model("roberta"), Corpus("<i>name</i>", (Sentence(MARKUP, (Span(start, start + 2, "<u>"),), "@id"),))
    )


def test_csv_keeps_text_as_text_and_numbers_as_numbers(hostile, scan):
    data = to_csv(hostile.instances())
    assert data.startswith(b"\xef\xbb\xbf")
    row = next(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))
    assert (row["text"], row["sentence_id"], row["entities"]) == (f"'{MARKUP}", "'@id", "부산")
    cells = list(csv.DictReader(io.StringIO(to_csv(scan.to_frame()).decode("utf-8-sig"))))
    assert min(float(cell["excess"]) for cell in cells) < 0
    assert float(cells[6]["mean"]) == pytest.approx(scan.heatmap("cohesion").mean()[1, 2])


@pytest.mark.parametrize("command", ["scan --instances", "atlas --csv", "explain --csv", "edit --csv"])
def test_a_command_says_how_many_values_gained_an_apostrophe(command, run, sample, tmp_path):
    def told_and_found(opening, name):
        sentence = sample.sentences[0]
        spans = tuple(replace(span, start=span.start + 2, end=span.end + 2) for span in sentence.spans)
        tiny.inline(tmp_path / name, Corpus(name, (Sentence(f"{opening} {sentence.text}", spans),)))
        code, out, err = run(f"{command} out.csv --data={name} --model MODEL --json")
        assert code == 0, err
        told = re.findall(r"apostrophe before ([\d,]+) value", " ".join(json.loads(out)["notes"]))
        rows = csv.reader(io.StringIO((tmp_path / "out.csv").read_text(encoding="utf-8-sig")))
        return told, sum(value.startswith("'") for row in rows for value in row)

    told, found = told_and_found("=", "@news.txt")
    assert found and told == [f"{found:,}"]
    assert told_and_found("또", "news.txt") == ([], 0)


def test_a_tables_csv_holds_numbers_not_their_display(scan):
    summary = scan.heatmap("cohesion").summary()
    best = replace(summary.top_heads[0], layer=8, head=10)
    row = frame(top_heads_table({"cohesion": replace(summary, top_heads=(best,))}).rows).iloc[0]
    assert (row["Layer.head layer"], row["Layer.head head"], row["Excess [95%] low"]) == (8, 10, best.excess_low)


def test_a_saturated_head_has_a_distribution():
    assert sum(distribution_figure({"Score": np.float32([1, 0.9999999, 0.9999995])}, "").data[0].y) == 3


def test_the_report_is_self_contained_and_keeps_markup_as_text(hostile):
    page = kattn.report(hostile)
    body = page[page.index("<body>") :]
    assert not re.search("<(b|i|u)>", body)
    assert "&lt;/script&gt;&lt;b&gt;굵게" in body
    assert not re.search(r"<(script|link|img)[^>]*(src|href)=", body)


def test_every_export_names_what_it_was_made_from(scan, run, tmp_path):
    run("scan --instances i.csv --csv c.csv --baseline word --slice type=PS --saved", scan.folder)
    instances, cells = (pd.read_csv(tmp_path / name).iloc[0] for name in ("i.csv", "c.csv"))
    for row in (instances, cells):
        assert (row["data"], row["setting_baseline"]) == ("기사_100%.txt", "word")
        assert row["model"].endswith("tiny-tagger") and row["pattern"] in PAPER_PATTERNS
    assert cells["slice"] == "type: PS"
    latex = scan.to_latex("word", Slice(type="PS"))
    assert r"tiny-tagger on 60 sentences of 기사\_100\%.txt" in latex and r"\toprule" in latex
    assert "baseline = word" in latex and "slice = type: PS" in latex


def test_a_figure_is_saved_with_its_hangul_and_its_origin(scan, tagger, tmp_path):
    figure = kattn.heatmap_figure(scan.heatmap("alignment", Slice(follows="subject")), "excess", "word")
    for kind in ("pdf", "svg"):
        kattn.save_figure([figure, kattn.head_figure(tagger, "부산에 갔다.")], tmp_path / f"figure.{kind}")
    assert b"NanumGothic" in (tmp_path / "figure.pdf").read_bytes()
    svg = (tmp_path / "figure.svg").read_text(encoding="utf-8")
    assert all(
        part in svg for part in ("NanumGothic-", "Alignment", "Excess", "Word-matched", "이/가", "기사_100%.txt")
    )
    with pytest.raises(InputError, match="'bmp'.*pdf, svg, png"):
        kattn.save_figure(figure, tmp_path / "figure.bmp")


def test_every_kind_of_figure_can_be_saved(tagger, bert, sample):
    corpus, text = sample.select(6), sample.sentences[0].text
    parts = ["estimate", "sets", "knockout", "pruning"]
    answers = kattn.ablate(tagger, corpus, parts=parts, patterns=["cohesion"]), kattn.compare(tagger, bert, corpus)
    figures = {
        name: figure for answer in (*answers, kattn.explain(tagger, text)) for name, figure in answer.figures().items()
    }
    for name in ("set-cohesion", "knockout-cohesion", "scatter-cohesion", "pruning", "cohesion-profile", "shares"):
        assert figure_bytes(figures[name], "pdf").startswith(b"%PDF")
    assert all(r"\begin{table}" in answer.to_latex() for answer in (*answers, kattn.analyze(tagger, text)))


def test_knockout_charts_share_one_scale(tagger, sample):
    figures = kattn.ablate(tagger, sample.select(6), parts=["knockout"]).figures()
    assert len({figures[f"knockout-{name}"].layout.xaxis.range for name in PAPER_PATTERNS} - {None}) == 1
