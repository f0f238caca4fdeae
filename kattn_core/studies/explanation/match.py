"""What is shown of a match: the words of each text, and how its similarity adds up."""

from collections.abc import Iterator

from kattn_core.base.messages import say
from kattn_core.figures.blocks import Block, Table, Text
from kattn_core.figures.markup import shaded_words, with_heading
from kattn_core.figures.tables import number
from kattn_core.studies.explanation.schema import Explanation

_DIGITS = 3  # a word's share of a cosine is a few hundredths


def _by_title(result: Explanation) -> dict[str, Explanation]:
    return dict(zip((say("Query"), say("Passage"), say("Other passage")), result.parts, strict=False))


def shaded_texts(result: Explanation) -> Iterator[Block]:
    largest = max(abs(word.share) for part in result.parts for word in part.words)
    for title, part in _by_title(result).items():
        words = [(word.text, word.share if word.measured else None, False) for word in part.words]
        yield with_heading(title, shaded_words(words, largest, _DIGITS))
    if result.other:
        yield Text(say("The margin is the passage's lead. Orange words raise it, and blue ones lower it."), "note")
    else:
        yield Text(say("The margin is the similarity. Orange words raise it, and blue ones lower it."), "note")


def figures(result: Explanation) -> Iterator[Block]:
    yield Text(say("Each text is explained alone, and the map of heads is their sum. A text's pooling is in no head."))
    rows = [
        {
            say("Text"): title,
            say("With every link cut"): number(part.isolated_margin, True, _DIGITS),
            say("The heads add"): number(part.total - part.pooling, True, _DIGITS),
            say("The pooling adds"): number(part.pooling, True, _DIGITS),
            say("Margin"): number(part.margin, True, _DIGITS),
        }
        for title, part in _by_title(result).items()
    ]
    yield Table("sums", rows)


def check(result: Explanation) -> Iterator[Block]:
    rivals = {"shares": say("Largest shares"), "attention": say("Strongest attention"), "chance": say("Chance")}
    rows = [
        {say("Cut in"): title, say("Intact"): number(part.margin, digits=_DIGITS)}
        | {label: number(part.check[rival].margin, digits=_DIGITS) for rival, label in rivals.items()}
        for title, part in _by_title(result).items()
        if part.check
    ]
    what = say("The passage's lead") if result.other else say("The similarity")
    yield Text(say("{what} with {count} link{count:/s} cut, chosen in three ways:", what=what, count=result.cut))
    yield Table("check", rows)
