"""Tagging and scoring a sentence or a paragraph."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import numpy as np

from kattn_core.arrays import Json, grid_rows, plain
from kattn_core.attention.view import Attention
from kattn_core.checkpoints.model import Model
from kattn_core.patterns.edges import Pattern
from kattn_core.patterns.entities import PAPER_PATTERNS
from kattn_core.studies.absence import absences
from kattn_core.studies.fusion import fused_entities, particle_fusion
from kattn_core.studies.reading import attention, read, score
from kattn_core.studies.scored import Scored
from kattn_core.studies.settings import MIN_DISTANCE, Settings
from kattn_core.text.morphemes import morphemes
from kattn_core.text.paragraphs import sentence_ranges
from kattn_core.text.sentence import Span
from kattn_core.text.typed import check_spans, check_text
from kattn_core.wording import say

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Analysis:
    """The scored `sentences` of `text`, each with its offset in it."""

    text: str
    model: str
    settings: Settings
    sentences: tuple[tuple[int, Scored], ...]
    first_position: int
    notes: tuple[str, ...]

    def to_json(self) -> Json:
        """Offsets are into the whole text. A token's `position` is the model's own, within its sentence."""
        result: Json = {"text": self.text, "sentences": [], "tokens": [], "entities": [], "instances": [], "absent": []}
        for offset, scored in self.sentences:
            layout, first_entity = scored.layout, len(result["entities"])
            result["sentences"].append({"start": offset, "end": offset + len(layout.tokens.text)})
            result["tokens"] += [_moved(token, offset) for token in token_rows(scored, self.first_position)]
            result["entities"] += [_moved(entity, offset) for entity in layout.sentence.entities()]
            for index, (name, instance) in enumerate(scored.plan.instances):
                entities = [first_entity + entity for entity in instance.entities]
                values = {key: _grid(scored, index, measure) for key, measure in _MEASURES.items()}
                result["instances"].append({"pattern": name, "entities": entities, **values})
            result["absent"] += [
                {"pattern": name, "entity": first_entity + entity, "reason": reason}
                for name, entity, reason in absences(scored)
            ]
        return result | {"model": self.model, "settings": asdict(self.settings), "notes": list(self.notes)}

    def to_frame(self) -> "pd.DataFrame":
        """A row for each instance at each head."""
        import pandas as pd

        found = self.to_json()
        rows = [
            {"pattern": row["pattern"], "entities": " | ".join(found["entities"][i]["text"] for i in row["entities"])}
            | cell
            for row in found["instances"]
            for cell in grid_rows({name: row[key] for key, name in _MEASURES.items()})
        ]
        return pd.DataFrame(rows)


_MEASURES = {"scores": "score", "baseline": "baseline", "kept": "kept"}


def analyze(
    model: Model,
    text: str,
    *,
    spans: Sequence[Span] | None = None,
    min_distance: int = MIN_DISTANCE,
    weighting: str = "rescaled",
    patterns: Mapping[str, Pattern] | None = None,
    split: bool = True,
) -> Analysis:
    """Tag `text` and score it, adding your own `patterns` to the paper's.

    A paragraph is split into sentences, unless `split` is off or you give your own `spans`.
    """
    check_text(text)
    if spans is None:
        model.require_tagging()
    else:
        spans = check_spans(text, spans)
    settings = Settings("predicted" if spans is None else "gold", min_distance, weighting)
    ranges = sentence_ranges(text, split and spans is None)
    wanted = PAPER_PATTERNS | dict(patterns or {})
    sentences = tuple(
        (start, score(model, read(model, text[start:end]), spans, wanted, settings)) for start, end in ranges
    )
    notes = [*model.notes, *(note for _, scored in sentences for note in sentence_notes(model, scored))]
    if len(ranges) > 1:
        notes.insert(0, say("analysis.split", count=len(ranges)))
    return Analysis(text, model.info.name, settings, sentences, len(model.tokenizer.prefix), tuple(notes))


def attend(model: Model, text: str, *, weighting: str = "rescaled", unit: str = "subword") -> Attention:
    """One sentence's attention as [layer, head, query, key], by subword, morpheme or word."""
    return attention(model, read(model, check_text(text)), weighting, unit)


def token_rows(scored: Scored, first_position: int) -> list[Json]:
    layout, tokens, tagged = scored.layout, scored.layout.tokens, scored.tagged
    is_predicted = bool(layout.spans) and tagged is not None and tagged.spans == layout.sentence.spans
    entities = fused_entities(layout, particle_fusion(layout, morphemes(tokens.text), True) if is_predicted else {})
    fused = {span.last for span in layout.spans if span.entity in entities}
    return [
        {
            "text": tokens.text[tokens.starts[token] : tokens.ends[token]],
            "start": tokens.starts[token],
            "end": tokens.ends[token],
            "tag": tagged.tags[token] if tagged else None,
            "confidence": tagged.confidences[token] if tagged else None,
            "label": label,
            "position": first_position + token,
            "fused": token in fused,
        }
        for token, label in enumerate(tokens.labels())
    ]


def sentence_notes(model: Model, scored: Scored) -> list[str]:
    notes = []
    if (count := len(model.windows(scored.layout.tokens))) > 1:
        notes.append(say("analysis.windows", tokens=len(scored.layout.tokens), width=model.width, windows=count))
    notes += [say("analysis.left_out", count=count, pattern=name) for name, count in scored.plan.left_out.items()]
    if model.info.causal:
        notes.append(say("analysis.one_way"))
    return notes


def _moved(row: Json, offset: int) -> Json:
    return row | {"start": row["start"] + offset, "end": row["end"] + offset}


def _grid(scored: Scored, index: int, measure: str) -> object:
    grid = scored.values(measure)[index]
    return None if np.isnan(grid).all() else plain(grid)
