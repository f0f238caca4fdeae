"""Tagging and scoring sentences in one forward pass."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kattn_core.attention.probe import Probe
from kattn_core.model.batches import Batch
from kattn_core.model.model import Model
from kattn_core.patterns.edges import Layout, Pattern
from kattn_core.scoring.gather import Gather
from kattn_core.scoring.plan import Plan
from kattn_core.scoring.scored import Scored
from kattn_core.scoring.settings import BASELINES, QUANTITIES, Settings
from kattn_core.tasks.names.predict import empty_outputs, read_tags, tag
from kattn_core.tasks.names.tagged import Tagged
from kattn_core.text.sentence import Sentence
from kattn_core.text.tokens import Tokens


def unscored(
    model: Model, sentence: Sentence, tokens: Tokens, patterns: Mapping[str, Pattern], settings: Settings, grammar: bool
) -> Scored:
    """A sentence's plan, with the empty arrays that a `Gather` fills."""
    layout = Layout(sentence, tokens, model.info.causal, settings.min_distance)
    plan = Plan(layout, patterns, model.windows(tokens), grammar)
    shape = (len(plan.instances), len(QUANTITIES), model.info.layers, model.info.heads)
    return Scored(plan, np.full(shape, np.nan, np.float32), np.full((len(plan.instances), len(BASELINES)), np.nan))


def score_sentences(
    model: Model,
    sentences: Sequence[Sentence],
    tokens: Sequence[Tokens],
    patterns: Mapping[str, Pattern],
    settings: Settings,
    grammar: bool = True,
) -> list[Scored]:
    """The sentences' own spans if `settings.spans` is gold, and otherwise those that the model finds."""
    outputs, predicts = empty_outputs(model, tokens), settings.spans != "gold"
    scored: dict[int, Scored] = {}
    tagged: dict[int, Tagged] = {}

    def read(numbers: list[int]) -> None:
        readings = read_tags(model, [tokens[number] for number in numbers], [outputs[number] for number in numbers])
        tagged.update(zip(numbers, readings, strict=True))

    def plan(number: int) -> None:
        sentence = replace(sentences[number], spans=tagged[number].spans) if predicts else sentences[number]
        scored[number] = unscored(model, sentence, tokens[number], patterns, settings, grammar)

    def with_known_spans(batch: Batch) -> None:
        gather = Gather(model, batch, scored, settings.weighting)
        batch.scatter_outputs(
            model.outputs(batch, Probe(lambda layer: gather.add(layer.weights, layer.values))), outputs
        )
        gather.write()

    def with_predicted_spans(batch: Batch) -> None:
        held = []  # the spans are known only after the last layer
        batch.scatter_outputs(
            model.outputs(batch, Probe(lambda layer: held.append((layer.weights, layer.values)))), outputs
        )
        new = [row.sentence for row in batch.rows if row.sentence not in scored]
        read(new)
        for number in new:
            plan(number)
        gather = Gather(model, batch, scored, settings.weighting)
        for layer in held:
            gather.add(*layer)
        gather.write()

    for number in range(len(sentences)):
        # Its windows may fall into different batches, and the model may read it whole for its tags.
        if (predicts or model.tags) and len(model.windows(tokens[number])) != 1:
            [tagged[number]] = tag(model, [tokens[number]])
        if number in tagged or not predicts:
            plan(number)
    for _ in model.each_batch(tokens, with_predicted_spans if predicts else with_known_spans):
        pass
    if model.tags:
        read([number for number in scored if number not in tagged])
    return [replace(scored[number], tagged=tagged.get(number)) for number in range(len(sentences))]
