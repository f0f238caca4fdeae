"""How well link shares find what a tag rests on, and what they cost: `explaining.py DATA [NAMES]`.

Word shares are held against Captum's integrated gradients on the embeddings, by deleting each method's top words.
"""

import random
import re
import sys
import time
from collections import defaultdict

import numpy as np
import torch
from captum.attr import LayerIntegratedGradients
from turns import bare_pass, plain_network, report

import kattn_core as kattn
from kattn_core.base.progress import silent
from kattn_core.studies.edits.measuring import measure
from kattn_core.studies.explanation.name import Name
from kattn_core.studies.explanation.one_name import Explainer
from kattn_core.studies.explanation.over_names import over_names
from kattn_core.studies.explanation.request import ExplanationRequest
from kattn_core.tasks.names.predict import tag

model, wanted = kattn.load_model("starter"), int(sys.argv[2]) if sys.argv[2:] else 200
network, request, draw = plain_network(model, "sdpa"), ExplanationRequest(), random.Random(0)


def captums_shares(name: Name) -> np.ndarray:
    """For each token, from a sentence of padding tokens, with as many midpoints as ours start with."""
    ids, positions = name.batch.ids, torch.arange(name.batch.ids.size(1))[None] + model.tokenizer.pad_id + 1

    def margin(given: torch.Tensor) -> torch.Tensor:
        return name.margin_of(network(given, position_ids=positions).logits[:, name.positions(name.deciding)])

    blank = torch.where(name.batch.content.bool(), model.tokenizer.pad_id, ids)
    method = LayerIntegratedGradients(margin, network.get_input_embeddings())
    found = method.attribute(ids, blank, n_steps=16, method="riemann_middle")
    return found[0, name.positions(range(len(name.tokens)))].sum(dim=-1).detach().numpy()


def without(name: Name, words: list[re.Match[str]]) -> Name:
    text, start = name.tokens.text, name.span.start
    for word in sorted(words, key=lambda word: -word.start()):
        text = text[: word.start()] + text[word.end() + 1 :]
        start -= (len(word[0]) + 1) * (word.start() < name.span.start)
    span = kattn.Span(start, start + name.span.end - name.span.start, name.span.type)
    return Name.of(model, model.tokenizer(text), span)


def deletions(name: Name, our_shares: np.ndarray) -> dict[str, float]:
    """The fall in margin when the top words outside the name are deleted; nothing if there are too few."""
    words = re.finditer(r"\S+", name.tokens.text)
    words = [word for word in words if word.end() <= name.span.start or word.start() >= name.span.end]
    if len(words) < 4:
        return {}
    starts, edited = np.array(name.tokens.starts), {}
    for method, shares in (("ours", our_shares), ("Captum", captums_shares(name)), ("chance", None)):
        ranked = draw.sample(words, len(words))
        if shares is not None:
            ranked.sort(key=lambda word, shares=shares: -shares[(starts >= word.start()) & (starts < word.end())].sum())
        edited |= {f"{method}, top {count}": without(name, ranked[:count]) for count in (1, 3)}
    before, *after = measure(model, [without(name, []), *edited.values()], silent)
    falls = {key: before.margin - own.margin for key, own in zip(edited, after, strict=True)}
    return falls | {f"ours minus Captum, top {n}": falls[f"ours, top {n}"] - falls[f"Captum, top {n}"] for n in (1, 3)}


figures, seconds, count = defaultdict(list), np.zeros(3), 0
for sentence in kattn.read_corpus(sys.argv[1]).select(sample=3 * wanted, seed=1):
    tokens = model.tokenize(sentence)
    [tagged] = tag(model, [tokens])
    if not tagged.spans or count == wanted:
        continue
    name, marks = Name.of(model, tokens, draw.choice(tagged.spans), tagged), [time.perf_counter()]
    bare_pass(network, model, [sentence.text])
    marks.append(time.perf_counter())
    explainer = Explainer(name, request)
    found = explainer.explain(0)
    marks.append(time.perf_counter())
    check = explainer.explain(request.cut).check
    seconds += np.diff([*marks, time.perf_counter()])
    own = {f"Tags changed by cutting 50 links: {rival}": float(after.changed) for rival, after in check.items()}
    falls = deletions(name, np.array([token.share for token in found.tokens]))
    for what, value in (own | {f"Fall in margin: {key}": fall for key, fall in falls.items()}).items():
        figures[what].append((count, value))
    figures["Midpoints"].append((count, found.steps))
    count += 1

print(f"{count} names, one from each sentence")
for what, pairs in figures.items():
    mean = over_names([number for number, _ in pairs], count, [value for _, value in pairs]).at()
    print(f"{what}: {mean.value:.3f} [{mean.low:.3f}, {mean.high:.3f}] over {len(pairs)}")
print(f"One explanation: {seconds[1] / count:.2f} s")
report("One explanation / a bare pass of its sentence", seconds[1] / seconds[0])
report("Its check against every rival / the same", seconds[2] / seconds[0])
