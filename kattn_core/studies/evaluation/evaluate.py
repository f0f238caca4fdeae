"""How well a model tags a labelled corpus."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from kattn_core.arrays import Head, Json
from kattn_core.checkpoints.model import Model
from kattn_core.checkpoints.predict import labelled_tokens, tag
from kattn_core.corpora import KLUE_ORDERS, label_order
from kattn_core.errors import InputError
from kattn_core.progress import Progress, Step, silent
from kattn_core.result import Result
from kattn_core.text.bio import OUTSIDE, parse_label
from kattn_core.text.metrics import Tally
from kattn_core.text.mistakes import KINDS, mistakes
from kattn_core.text.sentence import Corpus
from kattn_core.text.tokens import Tagged
from kattn_core.text.types import TypeMap, match_types

_CHUNK = 128


def evaluate(
    model: Model,
    corpus: Corpus,
    *,
    ablate: Sequence[Head] = (),
    type_map: Mapping[str, str] | None = None,
    errors: bool = False,
    progress: Progress = silent,
) -> Result:
    """Entity and character F1, precision, recall and accuracy, with the heads in `ablate` silenced.

    With `errors`, the result also lists every error, by kind.
    """
    model.require_tagging()
    require_labels(corpus)
    types = match_types(model.types, corpus.types, type_map)
    tally = Tally()
    wrong: list[Json] = []
    ordered = sorted(corpus, key=lambda sentence: len(sentence.text))
    chunks = [ordered[start : start + _CHUNK] for start in range(0, len(ordered), _CHUNK)]
    done = 0
    for chunk in chunks[::2] + chunks[1::2][::-1]:  # short and long ones mixed, for a fair time left
        progress(Step("evaluating", done, len(corpus)))
        sentences = [model.tokenizer(sentence.text) for sentence in chunk]
        for sentence, tokens, tagged in zip(chunk, sentences, tag(model, sentences, ablate), strict=True):
            gold = types(sentence.spans or ())
            tally.add(sentence.text, gold, types(tagged.spans))
            wrong += mistakes(tokens, gold, types(tagged.spans))
            labelled = labelled_tokens(tokens, model.info.subwords)
            wanted = [label if token in labelled else None for token, label in enumerate(tokens.tags(gold))]
            tally.add_tags(wanted, _as_bio(tagged, types))
        done += len(chunk)
    progress(Step("evaluating", done, len(corpus)))
    figures: Json = tally.to_json() | {
        "error_counts": {kind: sum(error["kind"] == kind for error in wrong) for kind in KINDS},
        **({"errors": wrong} if errors else {}),
        "sentences": len(corpus),
        "model": model.info.name,
        "data": corpus.name,
        "ablated": [list(head) for head in ablate],
        "type_map": dict(types.names),
        "notes": [*corpus.notes, *model.notes, *types.notes, *training_overlap(model, corpus)],
    }
    return Result("eval", figures, [{"type": kind, **row} for kind, row in figures["types"].items()])


def label_order_fits(model: Model, corpus: Corpus, progress: Progress = silent) -> dict[str, float | None]:
    """Entity F1 under each of KLUE's label orders, for a checkpoint whose labels have no names."""
    if not model.has_head:
        model.require_tagging()
    count = model.network.config.num_labels
    orders = {name: label_order(name) for name in KLUE_ORDERS if len(label_order(name)) == count}
    if not orders:
        raise InputError(f"{model.info.name} has {count} labels, not KLUE's 13. Give its tags with commas between.")
    named = {name: replace(model, info=replace(model.info, labels=labels)) for name, labels in orders.items()}
    return {name: evaluate(trial, corpus, progress=progress)["entity_f1"] for name, trial in named.items()}


def require_labels(corpus: Corpus) -> None:
    if not corpus.labelled:
        raise InputError(f"{corpus.name} has no entity labels. Give a labelled file, such as KLUE's TSV.")


def training_overlap(model: Model, corpus: Corpus) -> list[str]:
    if not (count := model.checkpoint.trained_on(corpus)):
        return []
    return [
        f"Warning: {count:,} of these {len(corpus):,} sentences are in the model's own training data, so the "
        "figures flatter it. Use held-out sentences."
    ]


def _as_bio(tagged: Tagged, types: TypeMap) -> list[str | None]:
    """The model's own tags, spelled as the gold ones are."""
    parsed = [parse_label(label) for label in tagged.tags]
    kinds = [types.rename(kind) if kind else None for _, kind in parsed]
    return [
        f"{'B' if role in 'BS' else 'I'}-{kind}" if kind else OUTSIDE
        for (role, _), kind in zip(parsed, kinds, strict=True)
    ]
