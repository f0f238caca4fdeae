"""Where in its prompt a stretch of a reply comes from: in plain words, and by paragraph, sentence and word."""

from collections.abc import Iterator, Sequence

from kattn_core.base.messages import Message, in_prose, say, worded
from kattn_core.figures.blocks import Block, Folded, Html, Text
from kattn_core.figures.markup import shaded_paragraphs, shaded_words, with_heading
from kattn_core.studies.explanation.schema import Explanation, TextShare

RESTS = 2.0  # the least share of a sentence or a paragraph that a stretch rests on
_ORDINALS = (Message("first"), Message("second"), Message("third"), Message("fourth"), Message("fifth"))
_MOST_QUOTED = 60


def top_sentence(result: Explanation) -> TextShare | None:
    """The one to delete in a test, which is never the question."""
    in_message = _within(_message(result), result.sentences)
    asking = [sentence for sentence in in_message if len(in_message) == 1 or sentence.text.endswith("?")]
    others = (sentence for sentence in result.sentences if sentence not in asking)
    return max(others, key=lambda sentence: result.sign * sentence.share, default=None)


def on_sources(result: Explanation) -> Iterator[str]:
    subject = say("That") if result.against else _quoted(result.answer)
    resting, message = _resting(result), _message(result)
    if not resting:
        yield say("{answer} rests on nothing in the prompt: the model knew it, or made it up.", answer=subject)
        return
    if resting == [message] and result.paragraphs[1:]:
        yield say(
            "{answer} rests on none of the documents, only on your message. Unless that says it, the model knew it, or "
            "made it up.",
            answer=subject,
        )
        return
    first, *others = resting
    shares = [result.sign * sentence.share for sentence in _within(first, result.sentences)]
    values = {"answer": subject, "source": _name(result, first), "nth": _ordinal(shares.index(max(shares)))}
    if shares[1:]:
        yield say("{answer} rests on {source}, most of all on its {nth} sentence.", **values)
    else:
        yield say("{answer} rests on {source}.", answer=subject, source=values["source"])
    if others:
        yield say("It also rests on {sources}.", sources=in_prose(_name(result, other) for other in others))


def shaded_prompt(result: Explanation) -> Iterator[Block]:
    largest, rows = max(2 * RESTS, *(abs(part.share) for part in (*result.paragraphs, *result.sentences))), []
    for paragraph in sorted(result.paragraphs, key=lambda paragraph: not paragraph.in_second):
        name = _name(result, paragraph)
        sentences = [(sentence.text, sentence.share) for sentence in _within(paragraph, result.sentences)]
        rows.append([(name[0].upper() + name[1:], paragraph.share), *sentences])
    yield shaded_paragraphs(rows, largest)
    about = say(
        "What reading each paragraph, and each of its sentences, adds to the log-probability: orange for, blue "
        "against. The answer rests on a share of {least} or more.",
        least=f"{RESTS:.0f}",
    )
    yield Text(about, "note")
    if top := top_sentence(result):
        yield with_heading(say("The top sentence, word by word"), _shaded(_within(top, result.words)))
    yield Folded(say("Every word"), [_shaded(sorted(result.words, key=lambda word: not word.in_second))])


def without_top_sentence(result: Explanation) -> str:
    return say("Without {sentence}", sentence=_quoted(top.text) if (top := top_sentence(result)) else "")


def _resting(result: Explanation) -> list[TextShare]:
    """The paragraphs that it rests on, or on a sentence of: the strongest first, but the message last."""
    strengths = {
        paragraph: max(result.sign * part.share for part in (paragraph, *_within(paragraph, result.sentences)))
        for paragraph in result.paragraphs
    }
    resting = (paragraph for paragraph, strength in strengths.items() if strength >= RESTS)
    return sorted(resting, key=lambda paragraph: (paragraph == _message(result), -strengths[paragraph]))


def _message(result: Explanation) -> TextShare:
    """The paragraph that asks: the last, unless only the first is a question. The others are the documents."""
    own = [paragraph for paragraph in result.paragraphs if not paragraph.in_second]
    return own[0] if own[0].text.endswith("?") and not own[-1].text.endswith("?") else own[-1]


def _name(result: Explanation, paragraph: TextShare) -> str:
    if paragraph == (message := _message(result)):
        return say("your message")
    alike = [other for other in result.paragraphs if other.in_second == paragraph.in_second and other != message]
    nth = _ordinal(alike.index(paragraph))
    if not paragraph.in_second:
        return say("the {nth} document", nth=nth) if alike[1:] else say("the document")
    whole = say("the earlier messages") if result.has_history else say("the system prompt")
    return say("the {nth} paragraph of {whole}", nth=nth, whole=whole) if alike[1:] else whole


def _ordinal(index: int) -> str:
    return worded(_ORDINALS[index]) if index < len(_ORDINALS) else say("No. {number}", number=index + 1)


def _quoted(text: str) -> str:
    line = " ".join(text.split())
    return f"“{line}”" if len(line) <= _MOST_QUOTED else f"“{line[:_MOST_QUOTED].rstrip()}…”"


def _within(whole: TextShare, parts: Sequence[TextShare]) -> list[TextShare]:
    return [part for part in parts if part.in_second == whole.in_second and whole.start <= part.start < whole.end]


def _shaded(words: Sequence[TextShare]) -> Html:
    largest = max(RESTS, *(abs(word.share) for word in words))
    return shaded_words([(word.text, word.share if word.measured else None, False) for word in words], largest)
