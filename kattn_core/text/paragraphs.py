"""Cutting a paragraph into sentences. In doubt it doesn't cut."""

import re
from collections.abc import Iterator
from itertools import pairwise

from kattn_core.text.morphemes import shared_kiwi, spaced
from kattn_core.text.unicode import as_read, has_hangul, is_blank

_LINE = re.compile(r"[^\n\r\v\f\x85\u2028\u2029]+")
_STOP = re.compile(r"([.!?…。！？])[\"'”’」』)\]]*(?=\s+\S)")
_SHORTENED = r"(?<![A-Za-z])(?:[A-Za-z]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|No|Inc|Co|Corp|Ltd|vs|etc)\."
_ABBREVIATION = re.compile(rf"(?:\d\.|{_SHORTENED})\Z")
_LATIN_STOP = re.compile(rf"(?m)^\s*\d+\.|{_SHORTENED}|(?P<stop>[.!?][\"'”’)\]]*)\s+(?=[\"“'(]?[A-Z가-힣])")
_EXCLAIMED_WORD = re.compile(r"([가-힣]+|[A-Za-z]+)[!?！？]\Z")
_QUOTING_WORD = re.compile(r"\s*(?:이?라[고며는]|하[고며는]|하면서|고|며)(?!\w)")
_BRACKETS = ("()", "[]", "<>", "「」", "『』", "〈〉", "《》")
# A quote after a digit opens nothing: it stands for inches.
# An apostrophe after a space closes nothing: it opens another quote, or shortens a year, as in '90년대.
_ENCLOSED = re.compile(
    r"(?<!\d)[\"“][^\"“”]*[\"”]|(?<![A-Za-z0-9])['‘][^'‘’]*(?<!\s)['’]|"
    + "|".join(rf"\{pair[0]}[^\{pair[0]}\{pair[1]}]*\{pair[1]}" for pair in _BRACKETS)
)
_INCH_MARK = re.compile(rf"{_ENCLOSED.pattern}|(?P<inches>(?<=\d)[\"”])")
_CONTEXT = 120  # characters that Kiwi sees on each side of a stop, so that time grows in step with the text


def split_sentences(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence in `text` as given, without the space around it."""
    sentences = []
    for line in _LINE.finditer(text):
        read = as_read(line[0])
        cuts = [line.start() + read.starts[cut] for cut in _cuts(read.text)]
        for start, end in pairwise([line.start(), *cuts, line.end()]):
            part = text[start:end]
            if not all(map(is_blank, part)):
                sentences.append((end - len(part.lstrip()), start + len(part.rstrip())))
    return sentences


def prose_sentences(text: str) -> Iterator[tuple[int, int]]:
    """The same, with English cut too, which Kiwi leaves whole: at a stop before a capital, but not an item's number."""
    for start, end in split_sentences(text):
        for found in _LATIN_STOP.finditer(text, start, end):
            if found["stop"] and not has_hangul(text[start : found.start()]):
                yield start, found.end("stop")
                start = found.end()
        yield start, end


def sentence_ranges(text: str, split: bool = True) -> list[tuple[int, int]]:
    """The same for typed text, which stays whole, with its spaces, if it is one sentence."""
    ranges = split_sentences(text) if split else []
    return ranges if len(ranges) > 1 else [(0, len(text))]


def most_sentences(text: str) -> int:
    """About as many as `split_sentences` could find, without the time that Kiwi takes."""
    return sum(1 + len(_STOP.findall(line)) for line in _LINE.findall(text) if not line.isspace())


def _cuts(line: str) -> Iterator[int]:
    start = 0
    line = _INCH_MARK.sub(lambda match: "″" if match["inches"] else match[0], line)  # Kiwi would pair them as quotes
    for cut in _candidates(line):
        before = spaced(line[max(start, cut - _CONTEXT) : cut])
        after = spaced(line[cut : cut + _CONTEXT])
        if not _QUOTING_WORD.match(after) and _ends_sentence(before, after):
            start = cut
            yield cut


def _ends_sentence(before: str, after: str) -> bool:
    with shared_kiwi() as kiwi:
        sentences = kiwi.split_into_sents(before + after, return_tokens=True, return_sub_sents=False)
    ended = next((sentence for sentence in sentences[:-1] if sentence.end == len(before)), None)
    exclaimed = _EXCLAIMED_WORD.search(before)
    if ended is None or exclaimed is None:
        return ended is not None
    # A name can hold the mark, as 야후! 코리아 does, so the word before it has to be one that ends sentences.
    if not has_hangul(exclaimed[1]):
        return exclaimed[1].islower()
    last = next((token for token in reversed(ended.tokens) if not token.tag.startswith("S")), None)
    return last is not None and last.tag.startswith(("E", "J"))


def _candidates(line: str) -> Iterator[int]:
    """Where final punctuation meets a space, outside quotes and brackets."""
    pairs = _ENCLOSED.finditer(line)
    opened = closed = 0
    for stop in _STOP.finditer(line):
        while closed <= stop.end() and (pair := next(pairs, None)):
            opened, closed = pair.span()
        is_enclosed = opened < stop.end() < closed
        if not is_enclosed and not _ABBREVIATION.search(line, max(0, stop.start() - 4), stop.end(1)):
            yield stop.end()
