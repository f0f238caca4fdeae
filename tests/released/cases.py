"""Programs written against release eee4ff7. `recorded.json` holds what that release answered; never record it again.

They run in a copy of `tests/stored/version-1`, which is both the working folder and KATTN_HOME.
"""

import contextlib
import io
import json
from pathlib import Path

import kattn_core as kattn
from kattn_core.cli.main import main

TEXT = "어제 국립중앙박물관은 새로 찾은 그림을 모아 부산에서 전시를 열었다."
_SAMPLE = "--model kept --data sample"
COMMANDS = {
    "data": ["data sample --limit 3"],
    "analyze": [f"analyze {TEXT.replace(' ', ',')} --model kept --subwords all --min-distance 3"],
    "analyze own spans": ["analyze 부산에서,열었다. --entities 0-2-LC --weighting norm --model kept --keep-paragraphs"],
    "scan": [f"scan {_SAMPLE} --limit 70 --out one --least-effect 0.01"],
    "scan sliced": [
        f"scan {_SAMPLE} --sample 70 --baseline word --weighting raw --slice follows=particle --slice length=1-4"
    ],
    "scan predicted": [f"scan {_SAMPLE} --limit 20 --spans predicted --subwords all --min-distance 4 --device cpu"],
    "scan saved": ["scan --saved scans/0167383417cba88c"],
    "merge": [
        f"scan {_SAMPLE} --limit 70 --shard 1/2 --out part-1",
        f"scan {_SAMPLE} --limit 70 --shard 2/2 --out part-2",
        "merge part-1 part-2 --out whole",
    ],
    "claims": [f"claims {_SAMPLE} --limit 70 --slice type=PS"],
    "eval": [f"eval {_SAMPLE} --limit 4 --errors --ablate 1.0 --type-map PS=PER --precision float32"],
    "labels": [f"labels {_SAMPLE} --limit 20"],
    "ablate": [f"ablate {_SAMPLE} --limit 64 --top 2 --parts estimate,sets,knockout,pruning --layers 0,0-1"],
    "compare": [f"compare {_SAMPLE} --limit 40 --other models/kept --baseline word --weighting raw --min-distance 5"],
    "compare text": ["compare --model kept --other kept --tagger kept --text 부산에서,전시를,열었다."],
    "train": ["train --base kept --data sample --limit 40 --epochs 1 --seed 3 --out trained --device cpu"],
}


def command(lines):
    for line in lines:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            assert main([*line.split(), "--json"]) == 0, line
    return json.loads(printed.getvalue())


def _entry(layout):
    assert layout.sentence.text and not layout.causal and layout.tokens.word_starts <= set(layout.tokens.anchored)
    for span in layout.spans:
        if span.first - 1 in layout.outside:
            yield kattn.Instance(edges=((span.first, span.first - 1, 1.0),), entities=(span.entity,))


def _frame(frame):
    return {"rows": len(frame), "first": json.loads(frame.head(1).to_json(orient="records"))}


def _result(result):
    assert isinstance(result, dict)
    return {"json": result, "frame": _frame(result.to_frame())}


def _heatmap(heatmap):
    estimate = heatmap.estimate("excess", "word")
    return {
        "count": heatmap.count,
        "mean": heatmap.mean("excess", "position").tolist(),
        "interval": [end.tolist() for end in estimate.interval],
        "band": [end.tolist() for end in estimate.band],
        "stands_out": heatmap.stands_out().tolist(),
        "entity_specific": heatmap.entity_specific().tolist(),
        "top_heads": heatmap.top_heads(2),
    }


def library():
    model = kattn.load_model("kept", device="cpu", labels=None, subwords="all", precision="float32")
    corpus = kattn.read_corpus("sample", kattn.ReadOptions()).select(limit=64, sample=None)
    spans, steps = [kattn.Span(3, 10, "OG"), kattn.Span(25, 27, "LC")], []
    linked = {"linked": kattn.link((0, 2), (3, 10))}
    analysis = kattn.analyze(model, TEXT, spans=spans, patterns=linked, weighting="raw", min_distance=5, split=False)
    attention = kattn.attend(model, "부산에서 열었다.", weighting="rescaled", unit="word")
    scan = kattn.scan(
        model,
        corpus,
        spans="gold",
        patterns={"entry": _entry},
        weighting="rescaled",
        min_distance=10,
        out="own",
        progress=steps.append,
    )
    people = kattn.open_scan(Path("own")).heatmap("alignment", kattn.Slice(type="PS"))
    language = kattn.load_language_model("kept")
    pages = [kattn.head_view(attention), kattn.model_view(attention), kattn.report(scan)]
    return {
        "corpus": [corpus.name, corpus.format, corpus.encoding, len(corpus), corpus.sentences[0].entities()],
        "analysis": {"json": analysis.to_json(), "frame": _frame(analysis.to_frame())},
        "attention": [attention.labels, attention.weights.tolist(), _frame(attention.to_frame(1, 0))],
        "scan": {"json": scan.to_json(), "frame": _frame(scan.to_frame()), "notes": scan.notes()},
        "instances": _frame(scan.instances()),
        "progress": [steps[-1].stage, steps[-1].done, steps[-1].total],
        "heatmap": _heatmap(people),
        "figure": kattn.heatmap_figure(people, "excess", "word").data[0].z.tolist(),
        "pages": [page.startswith("<!doctype html>") for page in pages],
        "claims": _result(kattn.claims(scan, baseline="word", where=kattn.Slice(length=(1, 4)))),
        "evaluate": _result(kattn.evaluate(model, corpus.select(3), ablate=[(0, 1)], type_map={}, errors=True)),
        "ablate": _result(kattn.ablate(model, corpus, parts=["exact", "knockout"], layers=[range(1, 2)])),
        "compare": _result(kattn.compare(model, model, corpus, tagger=model, min_distance=4, baseline="word")),
        "intervene": _result(kattn.intervene(model, TEXT, silence=[(0, 0)], cut="cohesion", cut_in=[(1, 1)])),
        "pair": kattn.pair_attention(language, "부산", "서울").attention.weights.tolist(),
        "query_key": kattn.query_key(language, "부산").queries.tolist(),
    }
