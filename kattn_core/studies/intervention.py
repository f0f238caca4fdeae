"""One sentence's tags with heads switched off or a pattern's edges cut."""

from collections.abc import Sequence

import numpy as np

from kattn_core.arrays import Head, Json
from kattn_core.checkpoints.model import Model
from kattn_core.checkpoints.predict import read_tags, tag
from kattn_core.patterns.edges import Layout
from kattn_core.patterns.entities import PAPER_PATTERNS
from kattn_core.patterns.knockout import pattern_cells
from kattn_core.result import Result
from kattn_core.studies.settings import require_choice
from kattn_core.studies.trial import Change, sweep
from kattn_core.text.sentence import Sentence
from kattn_core.text.typed import check_text


def intervene(
    model: Model,
    text: str,
    *,
    silence: Sequence[Head] = (),
    cut: str | None = None,
    cut_in: Sequence[Head] | None = None,
) -> Result:
    """Tags before and after silencing heads, and cutting the pattern `cut` in the heads `cut_in` (by default all).

    The edges are those of the entities that the intact model finds.
    """
    model.require_tagging()
    info, tokens = model.info, model.tokenizer(check_text(text))
    change, cells = Change(silence), frozenset[tuple[int, int]]()
    if cut:
        require_choice("pattern", cut, PAPER_PATTERNS)
        layout = Layout(Sentence(text, tag(model, [tokens])[0].spans), tokens, info.causal)
        cells = pattern_cells(PAPER_PATTERNS[cut], layout)
        change = Change(silence, {0: cells}, list(np.ndindex(info.layers, info.heads)) if cut_in is None else cut_in)
    [(_, runs)] = sweep(model, {0: tokens}, [change])
    probabilities = [np.exp(run.log_probabilities) for run in runs]
    before, after = (read_tags(tokens, values, info.labels, info.subwords) for values in probabilities)
    kept = probabilities[1][np.arange(len(tokens)), probabilities[0].argmax(axis=1)]
    labels, queries = tokens.labels(), {query for query, _ in cells}
    found: Json = {
        "text": text,
        "entities_before": Sentence(text, before.spans).entities(),
        "entities_after": Sentence(text, after.spans).entities(),
        "tokens": [
            {
                "label": labels[token],
                "tag_before": before.tags[token],
                "confidence_before": before.confidences[token],
                "tag_after": after.tags[token],
                "confidence_after": after.confidences[token],
                "old_tag_confidence": float(kept[token]),
            }
            for token in tokens.anchored
        ],
        "cells_cut": len(cells),
        "removed": float(runs[1].removed.sum()) / len(queries) if queries else None,
    }
    return Result("intervene", found, found["tokens"])
