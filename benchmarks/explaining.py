"""How well shares find what an answer rests on, and what they cost, on one thread: `explaining.py DATA TASK`.

TASK is name or mask (DATA is Korean sentences, and a particle is masked), class (a table of English sentences) or
answer (a table of questions and passages). Each method ranks the words, whose top fifth is then deleted, or alone kept.
A method that ranks links has its top 50 cut. TASK may also be corpus, for the cost of a name among many; long, for the
memory that a prompt of 2,000 tokens takes; or next, for the cost of a next token.

AttnLRP (Achtibat and others, 2024) is our own reading of its rules, since `lxt` 2.1 doesn't import with transformers 5.
"""

import argparse
import json
import os
import random
import re
import resource
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import astuple, replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from captum.attr import IntegratedGradients
from torch.overrides import TorchFunctionMode

import kattn_core as kattn
from kattn_core.attention.probe import Heads, Probe
from kattn_core.attention.shares import read_without
from kattn_core.attention.target import Target
from kattn_core.stats.bootstrap import over_sentences
from kattn_core.tasks.asking import target_of
from kattn_core.tasks.names.predict import tag
from kattn_core.tasks.table import Question
from kattn_core.text.morphemes import morphemes
from kattn_core.text.sentence import SECOND_COLUMNS, column, whole_rows

MODELS = {
    "name": "starter",
    "mask": "FacebookAI/xlm-roberta-base",
    "class": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "answer": "distilbert/distilbert-base-cased-distilled-squad",
    "next": "openai-community/gpt2",
    "corpus": "starter",
    "long": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
PART = 0.2  # of the words that may go
CAPTUM_STEPS = 16
MASKED_SENTENCE_TOKENS = 24
CUT = 50
LONG_TOKENS = 2000
# Another checkout of kattn, in a process of its own, explains each line that it reads.
EARLIER = """
import json, sys, time, kattn_core as kattn, torch
torch.set_num_threads(1)
model = kattn.load_model(sys.argv[1], device="cpu")
for number, line in enumerate(sys.stdin):
    question = json.loads(line)
    question |= {"span": kattn.Span(*question["span"])} if "span" in question else {}
    question |= {"mask": tuple(question["mask"])} if "mask" in question else {}
    text = question.pop("text")
    for _ in range(1 if number else 2):
        start = time.process_time()
        result = kattn.explain(model, text, cut=0, **question)
        seconds = time.process_time() - start
    print(json.dumps({"tokens": result["tokens"], "links": result["links"], "seconds": seconds}), flush=True)
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("task", choices=MODELS, nargs="?", default="name")
parser.add_argument("--count", type=int, default=100, help="of inputs, or for corpus of sentences")
parser.add_argument("--methods", default="kattn,check,AttnLRP,each word,Captum,rollout,chance", help="also '4 steps'")
parser.add_argument("--earlier", help="a checkout of kattn, whose method is one more rival")
parser.add_argument("--keep", type=Path, help="a file of what has been measured, from which a later run goes on")
given = parser.parse_args()
data, task = given.data, given.task
torch.set_num_threads(1)
model, draw = kattn.load_model(MODELS[task], device="cpu").answering, random.Random(0)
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
        elif task in ("class", "answer", "next"):
            yield Question(text=row.text, second=column(row, SECOND_COLUMNS))


@cache
def plain_network() -> torch.nn.Module:
    """The same weights, as transformers itself runs them."""
    plain = type(model.network)._from_config(type(model.network.config).from_dict(model.network.config.to_dict()))
    plain.load_state_dict(model.network.state_dict(), assign=True)
    return plain.eval().requires_grad_(False)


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


class LrpRules(TorchFunctionMode):
    """AttnLRP's rules as gradient times input: the identity rule on activations, and on a norm's scale."""

    def __torch_function__(self, function, _types, arguments=(), keywords=None):
        keywords = keywords or {}
        if function.__name__ in ("gelu", "relu", "tanh"):
            inputs = arguments[0]
            return inputs * (function(*arguments, **keywords) / torch.where(inputs == 0, 1e-10, inputs)).detach()
        if function.__name__ == "layer_norm" and keywords["weight"] is not None:  # not the character head's
            centred = arguments[0] - arguments[0].mean(dim=-1, keepdim=True)
            scale = (centred.square().mean(dim=-1, keepdim=True) + keywords["eps"]).rsqrt()
            return centred * scale.detach() * keywords["weight"] + keywords["bias"]
        return function(*arguments, **keywords)


def by_attnlrp(target: Target) -> np.ndarray:
    """By position: the relevance of all that enters the embeddings' norm."""
    entering = []

    def watch(_module, inputs):
        entering.append(inputs[0].detach().requires_grad_())
        return entering[0]

    def uniform_rule(heads: Heads) -> torch.Tensor:
        parts = {"queries": 4, "keys": 4, "values": 2}  # each product hands half of its relevance to either factor
        divided = {part: getattr(heads, part).detach().lerp(getattr(heads, part), 1 / by) for part, by in parts.items()}
        return replace(heads, **divided).outputs()

    with model.network.base_model.embeddings.LayerNorm.register_forward_pre_hook(watch), LrpRules():
        margin = target.margins(target.run(Probe(mix=uniform_rule)))
    [gradient] = torch.autograd.grad(margin, entering)
    return (gradient * entering[0]).sum(dim=-1)[0].detach().numpy()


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
    fields = {"name": ("members", "judged"), "mask": ("masked",)}.get(task, ())
    moved = {field: tuple(places[token] for token in getattr(target, field)) for field in fields}
    if task == "answer":  # its first option is no answer
        moved = {"wanted": tuple(places[option - 1] + 1 for option in target.wanted)}
    shorter = replace(target, texts=tuple(texts), **moved)
    return float(shorter.margins(shorter.run()))


def timed(work, *arguments, **keywords) -> tuple:
    """With its processor time, which other programs disturb least."""
    start = time.process_time()
    return work(*arguments, **keywords), time.process_time() - start


def bare_seconds(ids: torch.Tensor) -> float:
    return timed(plain_network(), ids)[1]


def of_words(target: Target, by_position) -> list[float]:
    scores = []
    for text, start, end in free_words(target):
        tokens = zip(target.texts[text].starts, target.positions[text], strict=True)
        scores.append(sum(by_position[position] or 0 for at, position in tokens if start <= at < end))
    return scores


@cache
def earlier_kattn() -> subprocess.Popen:
    command, environment = [sys.executable, "-c", EARLIER, MODELS[task]], os.environ | {"PYTHONPATH": given.earlier}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=given.earlier, env=environment, **pipes)


def explained(method: str, question: Question, target: Target) -> tuple:
    """kattn's result and its time, from the question on."""
    settings = question.changed()
    if method != "earlier":
        settings["cut"] = CUT if method == "check" else 0
        settings |= {"steps": int(method.split()[0])} if method.endswith("steps") else {}
        return timed(kattn.explain, model, settings.pop("text"), **settings)
    settings |= {"span": astuple(question.span)} if question.span else {}
    settings |= {"answer": target.answer} if task == "answer" else {}
    print(json.dumps(settings), file=earlier_kattn().stdin, flush=True)
    result = json.loads(earlier_kattn().stdout.readline())
    return result, result["seconds"]


def measured(method: str, question: Question, target: Target) -> dict[str, dict[str, float]]:
    """Each figure of one input by method. The check gives those of its own rivals."""
    words, margin, figures = free_words(target), margin_without(target, []), defaultdict(dict)
    by_position = {"AttnLRP": by_attnlrp, "Captum": by_captum, "rollout": by_rollout}
    cutting = f"Fall in margin after cutting {CUT} links"
    if method in by_position:
        values, seconds = timed(by_position[method], target)
        scores = of_words(target, values)
    elif method == "each word":
        scores, seconds = timed(lambda: [margin - margin_without(target, [word]) for word in words])
    elif method == "chance":
        seeded = random.Random(question.text)
        scores, seconds = [seeded.random() for _ in words], 0
    else:
        result, seconds = explained(method, question, target)
        scores = of_words(target, {token["position"]: token["share"] for token in result["tokens"]})
        links = [list(link.values())[:4] for link in result["links"] if link["share"] > 0]
        figures[cutting][method] = margin - read_without(target, [torch.tensor(links[:CUT])])[0].margin
    if method == "check":
        figures[cutting] = {by: margin - after["margin"] for by, after in result["check"].items() if by != "shares"}
    else:
        ranked = [word for _, word in sorted(zip(scores, words, strict=True), reverse=True)]
        count = max(1, round(PART * len(words)))
        for test, gone in (("deleting", ranked[:count]), ("keeping only", ranked[count:])):
            figures[f"Fall in margin after {test} the top fifth"][method] = margin - margin_without(target, gone)
    return figures | {"Seconds": {method: seconds}, "Bare seconds": {method: bare_seconds(target.batch.ids)}}


def mean_of(values: list[float]) -> str:
    mean = over_sentences(range(len(values)), len(values), values).at()
    return f"{mean.value:.2f}" + ("" if mean.low is None else f" [{mean.low:.2f}, {mean.high:.2f}]")


def compare_methods() -> None:
    kept = json.loads(given.keep.read_text(encoding="utf-8")) if given.keep and given.keep.exists() else {}
    methods = [*filter(None, given.methods.split(",")), *(["earlier"] if given.earlier else [])]
    asked = ((question, target_of(model, question).as_explained()) for question in questions())
    usable = (pair for pair in asked if len(free_words(pair[1])) >= 4 and (task != "answer" or pair[1].stretch))
    for number, (question, target) in enumerate(islice(usable, given.count)):
        if number == 0:  # what is loaded on first use is no part of the cost
            explained("kattn", question, target), bare_seconds(target.batch.ids)
        for method in methods:
            if (key := f"{number} {method}") not in kept:
                kept[key] = measured(method, question, target)
                if given.keep:
                    given.keep.write_text(json.dumps(kept), encoding="utf-8")
    report(kept)


def report(kept: dict[str, dict]) -> None:
    figures = defaultdict(lambda: defaultdict(dict))
    for key, row in kept.items():
        for what, by_method in row.items():
            for method, value in by_method.items():
                figures[what][method][key.split()[0]] = value
    seconds, bare = figures.pop("Seconds"), figures.pop("Bare seconds")
    for what, by_method in sorted(figures.items()):
        print(what)
        for method, values in by_method.items():
            leads = [ours - values[number] for number, ours in by_method.get("kattn", {}).items() if number in values]
            lead = f"; kattn minus this: {mean_of(leads)}" if leads and method != "kattn" else ""
            print(f"  {method} ({len(values)} inputs): {mean_of(list(values.values()))}{lead}")
    print("Cost")
    for method, values in seconds.items():
        total = sum(values.values())
        print(f"  {method}: {total / len(values):.2f} s, or {total / sum(bare[method].values()):.1f} bare passes")


def cost_over_a_corpus() -> None:
    corpus = kattn.read_corpus(data).select(sample=given.count)
    kattn.explain(model, corpus.select(sample=2), cut=0)
    bare_pass = cache(lambda text: bare_seconds(model.batch_of_texts([model.tokenizer(text)]).ids))
    for cut in (0, CUT):
        result, seconds = timed(kattn.explain, model, corpus, cut=cut)
        passes = seconds / sum(bare_pass(row["text"]) for row in result["answers"])
        print(f"Cutting {cut} links, {result['names']} names: {seconds:.0f} s, or {passes:.1f} bare passes each")


def memory_of_a_long_prompt() -> None:
    text = " ".join(column(row, SECOND_COLUMNS) or row.text for row in whole_rows(kattn.read_corpus(data)))
    result, seconds = timed(kattn.explain, model, text[: model.tokenizer(text).ends[LONG_TOKENS - 1]])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{len(result['tokens'])} tokens: {peak / 1e9:.2f} GB, {seconds:.0f} s, {result['residual']:.4f} left over")


print(f"{task}, with {MODELS[task]}")
{"corpus": cost_over_a_corpus, "long": memory_of_a_long_prompt}.get(task, compare_methods)()
