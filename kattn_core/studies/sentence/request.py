"""What the analysis of a sentence or a paragraph is asked for."""

from dataclasses import dataclass

from kattn_core.base.request import option
from kattn_core.loading.sources import WithText
from kattn_core.scoring.options import WithScoring
from kattn_core.text.sentence import Span
from kattn_core.text.typed import parse_spans, write_spans


@dataclass(frozen=True, kw_only=True)
class SentenceRequest(WithText, WithScoring):
    entities: tuple[Span, ...] | None = option(
        None,
        "score these spans instead of the model's, such as 0-2-LC,5-7-PS",
        parse=lambda text: parse_spans(text) if text else None,
        write=write_spans,
        convert=tuple,
    )
    keep_paragraphs: bool = option(False, "don't split the text into sentences")
