"""What an atlas costs, and whether another sample gives the same one: `atlas.py DATA`, of 2,000 or more sentences."""

import json
import sys
import tempfile
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import tiny
from peaks import measured
from turns import alternate, bare_batches, plain_network, report

import kattn_core as kattn

SAMPLE = 1000

model, corpus = kattn.load_model("starter"), kattn.read_corpus(sys.argv[1])
first = corpus.select(sample=SAMPLE)
taken = {sentence.text for sentence in first}
second = replace(corpus, sentences=tuple(sentence for sentence in corpus if sentence.text not in taken))

atlases = []
bare = bare_batches(plain_network(model, "sdpa"), model, [sentence.text for sentence in first])
seconds, bare_seconds = alternate(model, lambda: atlases.append(kattn.atlas(model, first)), bare)
report("Atlas / bare pass", seconds / bare_seconds)

atlases.append(kattn.atlas(model, second.select(sample=SAMPLE)))
rules = [[card["speciality"] for card in atlas["heads"]] for atlas in atlases]
in_both = [(one, other) for one, other in zip(*rules, strict=True) if one and other]
print("Specialities:", *(sum(map(bool, side)) for side in rules), "and in both:", len(in_both))
report("Of those, with the same target", sum(one["what"] == other["what"] for one, other in in_both) / len(in_both))

with tempfile.TemporaryDirectory() as temporary:
    shape = {"hidden_size": 24, "intermediate_size": 24, "num_attention_heads": 12, "num_hidden_layers": 12}
    narrow = tiny.save(Path(temporary) / "narrow", "xlm-roberta", source=model.tokenizer.source, **shape)
    data, peaks = Path(temporary) / "data.jsonl", []
    for count in (SAMPLE, 10 * SAMPLE):
        records = (
            {"text": sentence.text, "label": [[span.start, span.end, span.type] for span in sentence.spans]}
            for sentence in islice(cycle(first), count)
        )
        data.write_text("\n".join(map(json.dumps, records)), encoding="utf-8")
        _, peak, code = measured("atlas", "--model", narrow, "--data", data, "--json")
        assert code == 0
        print(f"{count:,} sentences: {peak / 1e6:.0f} MB", flush=True)
        peaks.append(peak)
    report("Peak memory, 10,000 / 1,000 sentences", peaks[1] / peaks[0])
