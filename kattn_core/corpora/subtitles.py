"""SubRip and WebVTT subtitles. Each cue is a row: its dialogue, and its times."""

import re

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora.notes import refusing
from kattn_core.corpora.reader import CorpusReader
from kattn_core.text.unicode import without_markup

_OPENING = re.compile(r"\s*(?:WEBVTT\b|\d+ *\n\d+:\d+:\d+[,.]\d+ *-->)")
_CUE_WITH_TEXT = re.compile(r"(?m)^[ \d][^\n>]*-->.*\n(?: *\n)??(?!\d+ *\n.*-->|.*-->) *\S")
# What these formats have besides HTML's tags. The library would take a title such as <기생충> for a tag too.
_CUE_MARKUP = re.compile(r"</?(?:v|c|lang)(?:[. ][^<>]*)?>|<[\d:]+\.\d{3}>|\{\\[^{}]*\}")


def recognises(text: str) -> bool:
    return bool(_OPENING.match(text))


def read(text: str, reader: CorpusReader) -> None:
    from webvtt import WebVTT

    first, _, rest = text.lstrip().partition("\n")
    text = f"{first.rstrip()}\n{rest}"  # the library takes no space after the first cue's number
    reader.limits.check_records(text.count("-->"))
    with refusing(Message("it is no sound file of subtitles ({cause}). Export it again.")):
        cues = WebVTT.from_buffer([text], "vtt" if text.startswith("WEBVTT") else "srt").captions
    reader.part.unit = "record"
    if (lost := len(_CUE_WITH_TEXT.findall(text)) - sum(bool(cue.raw_text.strip()) for cue in cues)) > 0:
        raise InputError("{count:,} of its cues lack a number or have broken times. Correct them.", count=lost)
    reader.begin_rows(lambda number: number - 1)
    for number, cue in enumerate(cues, 1):
        # A line is broken to fit the screen, unless a dash gives the next one to another speaker.
        dialogue = re.sub(r" *\n(?!-)", " ", without_markup(_CUE_MARKUP.sub("", cue.raw_text)).text.strip())
        given = reader.given(dialogue, number)
        given.columns.update(start_time=cue.start, end_time=cue.end)
        reader.add_plain(dialogue, number, given=given)
