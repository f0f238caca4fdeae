"""brat's standoff format: a text file, and beside it an .ann file with a line for each annotation."""

import re
from pathlib import PurePosixPath

from kattn_core.base.messages import InputError, Message, warning
from kattn_core.corpora.archives import File, gunzipped
from kattn_core.corpora.lines import decoded, lines, with_plain_newlines
from kattn_core.corpora.notes import FilePart, printable, shown
from kattn_core.corpora.offsets import Annotated, Mark, placed
from kattn_core.corpora.options import check_length
from kattn_core.corpora.reader import CorpusReader
from kattn_core.text.sentence import Sentence

_SPAN = re.compile(r"T\d+\t([^\t]+?) ([0-9]{1,9}) (?:[0-9; ]+ )?([0-9]{1,9})\t(.*)")
_TRIGGER = re.compile(r"(?m)^E\d+\t[^\s:]+:(T\d+)")
_OTHER = re.compile(r"(?:[REAMN#]\d*|\*)\t")


def recognises(text: str) -> bool:
    return bool(_SPAN.match(text.lstrip()))


def read(file: File, text_file: File, reader: CorpusReader) -> None:
    """Each line of the text is a sentence, as brat shows it."""
    reader.formats.append("brat")
    reader.begin(FilePart(printable(text_file.name)))
    text = decoded(text_file.load(), reader)
    reader.begin(FilePart(printable(file.name)))
    annotations = decoded(gunzipped(file.load()), reader)
    check_length(text)
    records: list[Annotated] = []
    triggers = set(_TRIGGER.findall(annotations))  # an event's own word is written as an entity is
    for number, line in lines(with_plain_newlines(annotations)):
        reader.limits.check_records(len(records))
        if line.partition("\t")[0] in triggers:
            continue
        if match := _SPAN.fullmatch(line):
            # The fragments of a span are taken as one, so its quote fits only if nothing but space parts them.
            records.append(Annotated(number, text, [Mark(int(match[2]), int(match[3]), match[1], (match[4],))]))
        elif _OTHER.match(line):
            reader.note(Message("Relations, events, attributes and notes were not read."))
        elif line.strip():
            raise InputError(
                "{line} is no line of brat's. Write T1, a tab, PS 0 3, a tab and the name.", line=shown(line)
            ).at(number)
    if not records:
        reader.note(warning("An .ann file with no span was taken to mean that its text has no entity."))
    spans = tuple(span for row in placed(records, reader) for span in row or ())
    line_starts = (match.end() for match in re.finditer("\n", text))
    reader.add_cut(Sentence(text, spans, PurePosixPath(reader.part.file).stem), line_starts)
