"""Writing labelled sentences so that kattn reads them back unchanged, and doccano imports them."""

import html
import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from kattn_core.base.messages import InputError
from kattn_core.corpora.archives import File
from kattn_core.corpora.files import add_files
from kattn_core.corpora.inline import EXACT_HEADER
from kattn_core.corpora.klue import TAB
from kattn_core.corpora.notes import shown
from kattn_core.corpora.offsets import OWN_NAMES_FIELD, may_be_counted_otherwise
from kattn_core.corpora.options import ReadOptions
from kattn_core.corpora.reader import CorpusReader
from kattn_core.text.sentence import Sentence

OUTPUT_FORMATS = ("inline", "conll", "jsonl")
_LINE_BREAK = re.compile("[\n\r\x85\u2028\u2029]")


def write_sentences(
    sentences: Sequence[Sentence], to: str, confidences: Sequence[Sequence[float]] | None = None
) -> str:
    """The text of a file, to be saved as UTF-8. Only jsonl holds ids and `confidences`, one for each span."""
    if to not in OUTPUT_FORMATS:
        raise InputError("{name} is no format. Use one of {names}.", name=shown(to), names=", ".join(OUTPUT_FORMATS))
    if not sentences or any(sentence.spans is None for sentence in sentences):
        raise InputError("There is no sentence to write, or one has no labels. Tag the sentences first.")
    if confidences is not None and list(map(len, confidences)) != [len(s.spans or ()) for s in sentences]:
        raise ValueError("There must be one confidence for each span.")
    # Reading it back is the one sure test of what a format can hold.
    for text in _versions(sentences, to, confidences):
        if _reads_back(text, sentences):
            return text
    faulty = (s for s in sentences if not any(_reads_back(text, [s]) for text in _versions([s], to, None)))
    text = shown(next(faulty, sentences[0]).text)
    if to == "jsonl":
        raise InputError(
            "{text} is blank or too long, or has spans that overlap or end in a space. Mend it.", text=text
        )
    raise InputError("{format} can't hold {text} and its entities as they are. Write jsonl.", format=to, text=text)


def _versions(sentences: Sequence[Sentence], to: str, confidences: Sequence[Sequence[float]] | None) -> Iterator[str]:
    """The usual form first, then one that leaves nothing to be worked out."""
    if to == "inline":
        yield "".join(_marked(sentence, str) + "\n" for sentence in sentences)
        yield EXACT_HEADER + "\n" + "".join(_exact_line(sentence) + "\n" for sentence in sentences)
    elif to == "conll":
        yield "".join("".join(_rows(sentence)) + "\n" for sentence in sentences)
    else:
        if not any(may_be_counted_otherwise(sentence.text) for sentence in sentences):
            yield "".join(_json_lines(sentences, confidences, with_names=False))
        yield "".join(_json_lines(sentences, confidences, with_names=True))


def _reads_back(text: str, sentences: Sequence[Sentence]) -> bool:
    reader = CorpusReader("", ReadOptions(keep_paragraphs=True))
    try:
        add_files([File("", partial(text.encode, "utf-8", "surrogatepass"))], reader)
    except InputError:
        return False
    return [(s.text, s.spans) for s in reader.sentences] == [(s.text, tuple(sorted(s.spans or ()))) for s in sentences]


def _marked(sentence: Sentence, spelled: Callable[[str], str]) -> str:
    parts, end = [], 0
    for span in sorted(sentence.spans or ()):
        before, name = sentence.text[end : span.start], sentence.text[span.start : span.end]
        parts.append(f"{spelled(before)}<{spelled(name)}:{spelled(span.type).replace(':', '&#58;')}>")
        end = span.end
    return "".join(parts) + spelled(sentence.text[end:])


def _exact_line(sentence: Sentence) -> str:
    """Line breaks, and space at either end, are written as numbers so that no editor changes them."""
    escaped = _marked(sentence, partial(html.escape, quote=False))
    return re.sub(r"[\n\r]|\A\s|\s\Z", lambda match: f"&#{ord(match[0])};", escaped)


def _rows(sentence: Sentence) -> Iterator[str]:
    """A character a row, spaces included, since doccano allows no comment or third column to hold the spacing."""
    tags = ["O"] * len(sentence.text)
    for span in sentence.spans or ():
        tags[span.start : span.end] = [f"B-{span.type}", *[f"I-{span.type}"] * (span.end - span.start - 1)]
    for character, tag in zip(sentence.text, tags, strict=False):
        yield (TAB if character == "\t" else character) + f"\t{tag}\n"


def _json_lines(
    sentences: Sequence[Sentence], confidences: Sequence[Sequence[float]] | None, with_names: bool
) -> Iterator[str]:
    """Every line has the same keys, since doccano fills a missing one with NaN."""
    has_ids = any(sentence.id for sentence in sentences)
    for index, sentence in enumerate(sentences):
        record: dict[str, Any] = {"id": sentence.id} if has_ids else {}
        record |= {"text": sentence.text, "label": [[s.start, s.end, s.type] for s in sentence.spans or ()]}
        if confidences is not None:
            record["confidence"] = [round(float(confidence), 4) for confidence in confidences[index]]
        if with_names:
            record[OWN_NAMES_FIELD] = [sentence.text[span.start : span.end] for span in sentence.spans or ()]
        yield json_line(record) + "\n"


def json_line(record: dict[str, Any]) -> str:
    """With nothing in it that any program takes for a line break."""
    return _LINE_BREAK.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(record, ensure_ascii=False))
