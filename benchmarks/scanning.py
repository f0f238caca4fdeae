"""A scan against a bare forward pass and against the usual notebook: `scanning.py DATA`."""

import sys
import tempfile

import numpy as np
import torch
from turns import alternate, bare_batches, bare_pass, plain_network, report

import kattn_core as kattn
from kattn_core.patterns.catalogue import PAPER_PATTERNS
from kattn_core.tasks.names.predict import predict

model, corpus = kattn.load_model("starter"), kattn.read_corpus(sys.argv[1]).select(sample=500)
fast, eager, texts = plain_network(model, "sdpa"), plain_network(model, "eager"), [s.text for s in corpus]


def notebook(sentences: tuple[kattn.Sentence, ...]) -> dict[str, list[np.ndarray]]:
    """One sentence at a time, with `output_attentions`, and the scores in a loop over layers and heads."""
    scores: dict[str, list[np.ndarray]] = {name: [] for name in PAPER_PATTERNS}
    for sentence in sentences:
        inputs = model.tokenizer.source(sentence.text, return_tensors="pt").to(model.device)
        weights = torch.cat(eager(**inputs, output_attentions=True).attentions)[:, :, 1:-1, 1:-1].cpu().numpy()
        weights = weights / weights.sum(axis=-1, keepdims=True)
        for name, pattern in PAPER_PATTERNS.items():
            for instance in pattern(kattn.Layout(sentence, model.tokenizer(sentence.text))):
                grid = [[sum(w * head[q, k] for q, k, w in instance.edges) for head in layer] for layer in weights]
                scores[name].append(np.array(grid))
    return scores


def whole_scan() -> None:
    with tempfile.TemporaryDirectory() as folder:
        kattn.scan(model, corpus, out=folder).to_json()


few = corpus.select(16)
scanned = kattn.scan(model, few)
for name, grids in notebook(few.sentences).items():
    np.testing.assert_allclose(scanned.heatmap(name).mean(), np.mean(grids, axis=0), atol=1e-5)
ours = predict(model, [model.tokenizer(text) for text in texts[:16]])
assert [values.log_probabilities.argmax(axis=1).tolist() for values in ours] == bare_pass(fast, model, texts[:16])

ours, bare = alternate(model, whole_scan, bare_batches(fast, model, texts))
report("Scan with three baselines, intervals and saving / bare pass", ours / bare)
ours, usual = alternate(model, whole_scan, (notebook(corpus.sentences[part::20]) for part in range(20)))
report("Notebook / that scan", usual / ours)
