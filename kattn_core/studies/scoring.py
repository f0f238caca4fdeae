"""Tagging and scoring sentences in one forward pass."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from kattn_core.arrays import Floats
from kattn_core.attention.probe import Layer, Probe
from kattn_core.attention.weighting import value_norms
from kattn_core.checkpoints.model import Batch, Model
from kattn_core.checkpoints.predict import empty_probabilities, read_tags, tag
from kattn_core.patterns.edges import Layout, Pattern
from kattn_core.patterns.plan import Plan
from kattn_core.studies.gather import Gather
from kattn_core.studies.scored import Scored
from kattn_core.studies.settings import READINGS, Settings
from kattn_core.text.sentence import Sentence
from kattn_core.text.tokens import Tagged, Tokens


def plan_for(
    model: Model, sentence: Sentence, tokens: Tokens, patterns: Mapping[str, Pattern], settings: Settings
) -> tuple[Plan, Floats]:
    """A sentence's plan, and the empty readings that a `Gather` fills."""
    plan = Plan(Layout(sentence, tokens, model.info.causal, settings.min_distance), patterns, model.windows(tokens))
    shape = (len(plan.instances), len(READINGS), model.info.layers, model.info.heads)
    return plan, np.full(shape, np.nan, dtype=np.float32)


def score_sentences(
    model: Model, sentences: Sequence[Sentence], patterns: Mapping[str, Pattern], settings: Settings
) -> list[Scored]:
    tokens = [model.tokenizer(sentence.text) for sentence in sentences]
    probabilities = empty_probabilities(model, tokens)
    plans: dict[int, Plan] = {}
    readings: dict[int, Floats] = {}

    def tagged(index: int) -> Tagged:
        return read_tags(tokens[index], probabilities[index], model.info.labels, model.info.subwords)

    def plan(index: int, prediction: Tagged | None = None) -> None:
        sentence = replace(sentences[index], spans=prediction.spans) if prediction else sentences[index]
        plans[index], readings[index] = plan_for(model, sentence, tokens[index], patterns, settings)

    def norms(layer: Layer) -> Tensor | None:
        return value_norms(layer, model.grams) if settings.weighting == "norm" else None

    def with_known_spans(batch: Batch) -> None:
        gather = Gather(batch, plans, settings.weighting)
        logits = model.run(batch, Probe(lambda layer: gather.add(layer.weights, norms(layer))))
        batch.scatter(logits.softmax(dim=-1), probabilities)
        gather.write(readings)

    def with_predicted_spans(batch: Batch) -> None:
        held = []  # the spans are known only after the last layer
        logits = model.run(batch, Probe(lambda layer: held.append((layer.weights, norms(layer)))))
        batch.scatter(logits.softmax(dim=-1), probabilities)
        for row in batch.rows:
            if row.sentence not in plans:
                plan(row.sentence, tagged(row.sentence))
        gather = Gather(batch, plans, settings.weighting)
        for layer in held:
            gather.add(*layer)
        gather.write(readings)

    for index in range(len(sentences)):
        if settings.spans == "gold":
            plan(index)
        elif len(model.windows(tokens[index])) != 1:  # its windows may fall into different batches
            plan(index, tag(model, [tokens[index]])[0])
    for _ in model.each_batch(tokens, with_known_spans if settings.spans == "gold" else with_predicted_spans):
        pass
    return [Scored(plans[i], readings[i], tagged(i) if model.tags else None) for i in range(len(sentences))]
