"""Running a corpus through the model once, and watching every window."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from torch import Tensor

from kattn_core.attention.probe import Probe
from kattn_core.base.progress import Progress, Step
from kattn_core.base.wording import Message
from kattn_core.model.batches import Batch
from kattn_core.model.model import Model
from kattn_core.patterns.edges import Layout
from kattn_core.studies.atlas.watching import Watched, Watcher
from kattn_core.tasks.names.predict import empty_outputs, read_tags, tag
from kattn_core.text.sentence import Corpus, Sentence

_SENTENCES_AT_ONCE = 512
_HELD_TOKENS = 512  # every layer's attention over a longer text would take gigabytes


def watch(model: Model, corpus: Corpus, predicts: bool, progress: Progress) -> Iterator[Watched]:
    """The names are the sentences' own, or if it `predicts`, the model's."""
    stage, done = Message("describing the heads"), 0
    for first in range(0, len(corpus), _SENTENCES_AT_ONCE):
        progress(Step(stage, first, len(corpus)))
        for windows in _batches(model, corpus.sentences[first : first + _SENTENCES_AT_ONCE], first, predicts):
            yield from windows
            done += sum(window.start == 0 for window in windows)
            progress(Step(stage, done, len(corpus)))


def _batches(model: Model, sentences: Sequence[Sentence], first: int, predicts: bool) -> Iterator[list[Watched]]:
    tokens = [model.tokenize(sentence) for sentence in sentences]
    sentences = list(sentences)
    untagged = set(range(len(tokens))) if predicts else set()
    for number in [number for number in untagged if len(tokens[number]) > min(model.width, _HELD_TOKENS)]:
        sentences[number] = replace(sentences[number], spans=tag(model, [tokens[number]])[0].spans)
        untagged.remove(number)

    def watcher_of(batch: Batch) -> Watcher:
        numbers = [row.sentence for row in batch.rows]
        return Watcher(batch, [Layout(sentences[number], tokens[number], model.info.causal) for number in numbers])

    def with_known_names(batch: Batch) -> Watcher:
        watcher = watcher_of(batch)
        model.states(batch, Probe(observe=lambda layer: watcher.add(layer.weights)))
        return watcher

    def with_predicted_names(batch: Batch) -> Watcher:
        held: list[Tensor] = []  # the names are known only after the last layer
        outputs = {row.sentence: empty_outputs(model, [tokens[row.sentence]])[0] for row in batch.rows}
        batch.scatter_outputs(model.outputs(batch, Probe(observe=lambda layer: held.append(layer.weights))), outputs)
        numbers = sorted(untagged & outputs.keys())
        tagged = read_tags(model, [tokens[number] for number in numbers], [outputs[number] for number in numbers])
        for number, tags in zip(numbers, tagged, strict=True):
            sentences[number] = replace(sentences[number], spans=tags.spans)
        watcher = watcher_of(batch)
        for weights in held:
            watcher.add(weights)
        return watcher

    def work(batch: Batch) -> list[Watched]:
        is_known = untagged.isdisjoint(row.sentence for row in batch.rows)
        return (with_known_names if is_known else with_predicted_names)(batch).windows(first)

    return model.each_batch(tokens, work)
