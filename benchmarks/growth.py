"""Time and peak memory of `kattn scan` on ten times the sentences: `growth.py DATA`."""

import json
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import tiny
from peaks import measured
from turns import report

import kattn_core as kattn

SMALL = 4000


def scan(model: Path, corpus: kattn.Corpus, count: int, stage: Path) -> tuple[float, int]:
    """Seconds and peak resident bytes of the whole command, on the corpus repeated up to `count` sentences."""
    records = (
        {"text": s.text, "label": [[x.start, x.end, x.type] for x in s.spans]} for s in islice(cycle(corpus), count)
    )
    (stage / "data.jsonl").write_text("\n".join(json.dumps(r, ensure_ascii=False) for r in records), encoding="utf-8")
    options = ["--model", model, "--data", stage / "data.jsonl", "--out", stage / str(count), "--json"]
    seconds, peak, code = measured("scan", *options)
    assert code == 0
    print(f"{count:,} sentences: {seconds:.0f} s, {peak / 1e6:.0f} MB", flush=True)
    return seconds, peak


with tempfile.TemporaryDirectory() as temporary:
    stage, corpus = Path(temporary), kattn.read_corpus(sys.argv[1]).select(SMALL)
    source = kattn.load_model("starter").tokenizer.source
    shape = {"hidden_size": 24, "intermediate_size": 24, "num_attention_heads": 12, "num_hidden_layers": 12}
    narrow = tiny.save(stage / "narrow", "xlm-roberta", source=source, **shape)
    small, large = (scan(narrow, corpus, count, stage) for count in (SMALL, 10 * SMALL))
    report("Time, 40,000 / 4,000 sentences", large[0] / small[0])
    report("Peak memory, 40,000 / 4,000 sentences", large[1] / small[1])
