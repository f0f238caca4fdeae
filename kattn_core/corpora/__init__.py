"""Corpora: files, uploads or a hub data set in, a `Corpus` out, and back to a file. See docs/formats.md."""

from kattn_core.corpora.decoding import ENCODINGS
from kattn_core.corpora.files import check_upload, read_bytes, read_files
from kattn_core.corpora.formats import FORMATS
from kattn_core.corpora.offsets import UNITS as OFFSET_UNITS
from kattn_core.corpora.options import KLUE_ORDERS, LabelOrderNeeded, ReadOptions, label_order
from kattn_core.corpora.sources import read_corpus, training_sources
from kattn_core.corpora.writers import OUTPUT_FORMATS, write_sentences

__all__ = [
    "ENCODINGS",
    "FORMATS",
    "KLUE_ORDERS",
    "OFFSET_UNITS",
    "OUTPUT_FORMATS",
    "LabelOrderNeeded",
    "ReadOptions",
    "check_upload",
    "label_order",
    "read_bytes",
    "read_corpus",
    "read_files",
    "training_sources",
    "write_sentences",
]
