"""How well word shares find what an answer rests on, and what they cost: `explaining.py DATA [TASK] [COUNT]`.

TASK is name or mask (DATA is Korean sentences, and a particle is masked), class (a table of English sentences) or
answer (a table of questions and passages). Each method ranks the words. Its top ones are then deleted, or alone kept.
"""

import random
import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from captum.attr import IntegratedGradients

import kattn_core as kattn
from kattn_core.attention.probe import Probe
from kattn_core.attention.target import Target
from kattn_core.stats.over_sentences import over_sentences
from kattn_core.tasks.asking import target_of
from kattn_core.tasks.names.predict import tag
from kattn_core.tasks.table import Question
from kattn_core.text.morphemes import morphemes
from kattn_core.text.rows import SECOND_COLUMNS, column, whole_rows

MODELS = {
    "name": "starter",
    "mask": "FacebookAI/xlm-roberta-base",
    "class": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "answer": "distilbert/distilbert-base-cased-distilled-squad",
}
PART = 0.2  # of the words that may go
CAPTUM_STEPS = 16
MASKED_SENTENCE_TOKENS = 24
data, task, wanted = sys.argv[1], (sys.argv[2:] or ["name"])[0], int((sys.argv[3:] or [100])[0])
model, draw = kattn.load_model(MODELS[task]), random.Random(0)
plain = type(model.network)._from_config(type(model.network.config).from_dict(model.network.config.to_dict()))
plain.load_state_dict(model.network.state_dict(), assign=True)
plain.eval().requires_grad_(False)
Word = tuple[int, int, int]  # which text, and its characters


def questions() -> Iterator[Question]:
    rows = whole_rows(kattn.read_corpus(data))
    for row in random.Random(1).sample(rows, len(rows)):
        tokens = model.tokenizer(row.text)
        if task == "name" and (spans := tag(model, [tokens])[0].spans):
            yield Question(text=row.text, span=draw.choice(spans))
        elif task == "mask" and len(tokens) <= MASKED_SENTENCE_TOKENS:
            whole_tokens = set(zip(tokens.starts, tokens.ends, strict=True))
            particles = [(piece.start, piece.end) for piece in morphemes(row.text) if piece.type.startswith("J")]
            if particles := [particle for particle in particles if particle in whole_tokens]:
                yield Question(text=row.text, mask=draw.choice(particles))
        elif task in ("class", "answer"):
            yield Question(text=row.text, second=column(row, SECOND_COLUMNS))


def by_captum(target: Target) -> np.ndarray:
    """By position: integrated gradients on the word embeddings, from padding tokens."""
    batch, body = target.batch, model.network.base_model
    keeps = ~batch.content.bool() | (batch.ids == model.tokenizer.mask_id)
    # RoBERTa numbers positions by the ids that aren't padding, so it is given the real ids and other embeddings.
    embeddings = body.get_input_embeddings()
    real, blank = embeddings(batch.ids), embeddings(torch.where(keeps, batch.ids, model.tokenizer.pad_id))

    def margins(given: torch.Tensor) -> torch.Tensor:
        with embeddings.register_forward_hook(lambda *_: given):
            return target.margins(target.run(copies=len(given)))

    method = IntegratedGradients(margins)
    shares = method.attribute(real, blank, n_steps=CAPTUM_STEPS, method="riemann_middle", internal_batch_size=8)
    return shares[0].sum(dim=-1).detach().numpy()


def by_rollout(target: Target) -> np.ndarray:
    """By position: Abnar and Zuidema (2020), from the tokens that the answer is read off."""
    layers = []
    target.run(Probe(lambda layer: layers.append(layer.weights[0].mean(dim=0))))
    flow = itself = torch.eye(len(layers[0]))
    for weights in layers:
        flow = (weights + itself) / 2 @ flow
    return flow[target.deciding].mean(dim=0).numpy()


def free_words(target: Target) -> list[Word]:
    """All but those that hold what is asked about."""
    last, asked = len(target.texts) - 1, target.stretch
    words = [(n, *word.span()) for n, tokens in enumerate(target.texts) for word in re.finditer(r"\S+", tokens.text)]
    return [
        (n, start, end)
        for n, start, end in words
        if not (asked and n == last and asked.overlaps(kattn.Span(start, end, "")))
    ]


def margin_without(target: Target, gone: list[Word]) -> float:
    """The words' tokens are taken out, and those that the answer is read off stay as they are."""
    texts, places = [], {}
    for number, tokens in enumerate(target.texts):
        spans = [(start, end) for text, start, end in gone if text == number]
        kept = [t for t in range(len(tokens)) if not any(start <= tokens.starts[t] < end for start, end in spans)]
        parts = {part: tuple(getattr(tokens, part)[token] for token in kept) for part in ("ids", "starts", "ends")}
        texts.append(replace(tokens, **parts, unknown=frozenset()))
        places = {token: place for place, token in enumerate(kept)}
    fields = {"name": ("members", "judged"), "mask": ("masked",), "answer": ("wanted",)}.get(task, ())
    moved = {field: tuple(places[token] for token in getattr(target, field)) for field in fields}
    shorter = replace(target, texts=tuple(texts), **moved)
    return float(shorter.margins(shorter.run()))


def falls(target: Target, words: list[Word], by_position: np.ndarray, margin: float) -> dict[str, float]:
    def score(word: Word) -> float:
        tokens, positions = target.texts[word[0]], target.positions[word[0]]
        return sum(
            by_position[at] for start, at in zip(tokens.starts, positions, strict=True) if word[1] <= start < word[2]
        )

    ranked, count = sorted(words, key=score, reverse=True), max(1, round(PART * len(words)))
    return {
        "deleting the top fifth": margin - margin_without(target, ranked[:count]),
        "keeping only the top fifth": margin - margin_without(target, ranked[count:]),
    }


def timed(work) -> tuple[object, float]:
    """Processor time, which other programs disturb least."""
    start = time.process_time()
    return work(), time.process_time() - start


figures, seconds, count = defaultdict(list), np.zeros(2), 0
for question in questions():
    target = target_of(model, question)
    if len(words := free_words(target)) < 4:
        continue
    inputs = {"input_ids": target.batch.ids, "attention_mask": target.batch.mask}
    _, bare = timed(lambda inputs=inputs: plain(**inputs))
    settings = {name: value for name, value in question.changed().items() if name != "text"}
    result, whole = timed(lambda text=question.text, settings=settings: kattn.explain(model, text, cut=0, **settings))
    seconds += bare, whole
    ours = np.zeros(target.batch.ids.size(1))
    ours[[token.position for token in result.tokens]] = [token.share for token in result.tokens]
    by_chance = np.array([draw.gauss() for _ in ours])
    methods = {"kattn": ours, "Captum": by_captum(target), "rollout": by_rollout(target), "chance": by_chance}
    margin = margin_without(target, [])
    outcomes = {method: falls(target, words, scores, margin) for method, scores in methods.items()}
    for method, outcome in outcomes.items():
        for test, fall in outcome.items():
            figures[f"Fall in margin after {test}: {method}"].append(fall)
            if method != "kattn":
                figures[f"Fall in margin after {test}: kattn minus {method}"].append(outcomes["kattn"][test] - fall)
    figures["Steps"].append(result.steps)
    if (count := count + 1) == wanted:
        break

print(f"{task}: {count} inputs, with {MODELS[task]}")
for what, values in sorted(figures.items()):
    mean = over_sentences(range(count), count, values).at()
    print(f"{what}: {mean.value:.2f} [{mean.low:.2f}, {mean.high:.2f}]")
print(f"One explanation: {seconds[1] / count:.2f} s, which is {seconds[1] / seconds[0]:.1f} bare passes of its input")
