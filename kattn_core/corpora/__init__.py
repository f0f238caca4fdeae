"""Corpus readers: a file, an upload or a hub data set in, a `Corpus` out. See docs/formats.md."""

from kattn_core.corpora.decoding import ENCODINGS
from kattn_core.corpora.formats import FORMATS, read_bytes
from kattn_core.corpora.hub import read_hub
from kattn_core.corpora.limits import MAX_SENTENCE_CHARACTERS, MAX_UPLOAD_BYTES
from kattn_core.corpora.options import KLUE_ORDERS, LabelOrderNeeded, ReadOptions, label_order
from kattn_core.corpora.sources import read_corpus

__all__ = [
    "ENCODINGS",
    "FORMATS",
    "KLUE_ORDERS",
    "MAX_SENTENCE_CHARACTERS",
    "MAX_UPLOAD_BYTES",
    "LabelOrderNeeded",
    "ReadOptions",
    "label_order",
    "read_bytes",
    "read_corpus",
    "read_hub",
]
