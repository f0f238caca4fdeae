"""Rows with no name, which may be rows that nobody has opened: doccano exports both with an empty list of labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress, silent
from kattn_core.base.request import Request, option
from kattn_core.base.wording import Message, flag
from kattn_core.model.info import short_name
from kattn_core.text.sentence import Corpus, Sentence
from kattn_core.text.types import klue_name

if TYPE_CHECKING:
    from kattn_core.model.model import Model

ANSWERS = {"skip": Message("Leave them out"), "keep": Message("They have no names")}
_FEWEST_ROWS, _LEAST_SHARE = 3, 0.05
_MOST_TAGGED = 200


@dataclass(frozen=True, kw_only=True)
class WithEmptyRows(Request):
    empty_rows: str | None = option(
        None,
        Message(
            "What to do with rows that have no label: skip them, as rows that nobody has opened, or keep them, as rows "
            "without names. By default kattn asks, if there are many and the model finds names in them."
        ),
        Message("Rows without labels"),
        choices=ANSWERS,
        unset=Message("Ask if they look unopened"),
    )


def settle_empty_rows(
    corpus: Corpus, answer: str | None, tagger: Callable[[], "Model | None"], progress: Progress = silent
) -> Corpus:
    """The corpus to test or train on, by the user's `answer`. With none, it refuses if the rows look unopened.

    `tagger` is called only when many rows are empty. If it gives no model that tags, nothing can be told.
    """
    empty = [sentence for sentence in corpus if sentence.spans == ()]
    if answer == "skip" and empty:
        return _without_empty_rows(corpus)
    are_many = len(empty) >= max(_FEWEST_ROWS, _LEAST_SHARE * len(corpus))
    if answer is None and are_many and (model := tagger()) and model.tags:
        _ask_if_unopened(corpus, empty, model, progress)
    return corpus


def is_question(error: Message | None) -> bool:
    """Whether a job stopped to ask this, so that a page can offer the answers."""
    return error is not None and "empty_count" in error.values


def _without_empty_rows(corpus: Corpus) -> Corpus:
    labelled = tuple(sentence for sentence in corpus if sentence.spans != ())
    if not labelled:
        raise InputError("No row of {name} has a label, so none would be left. Label some first.", name=corpus.name)
    note = Message("Left out, as asked: {count:,} row{count:/s} without labels.", count=len(corpus) - len(labelled))
    return replace(corpus, sentences=labelled, notes=(*corpus.notes, note))


def _ask_if_unopened(corpus: Corpus, empty: list[Sentence], model: "Model", progress: Progress) -> None:
    from kattn_core.tasks.names.predict import tag_all

    tried = Corpus(corpus.name, tuple(empty)).select(sample=_MOST_TAGGED).sentences
    # A file that labels only people is right to leave a row of places empty.
    labelled_types = set(map(klue_name, corpus.types or model.types))
    examples = []
    for sentence, tagged in zip(tried, tag_all(model, list(map(model.tokenize, tried)), progress), strict=True):
        names = [
            sentence.text[span.start : span.end] for span in tagged.spans if klue_name(span.type) in labelled_types
        ]
        examples += names[:1]
    with_names = len(examples) / len(tried) * len(empty)
    # Every model finds a few names that aren't there. Far more than that, by either measure, is no slip of its own.
    if len(examples) >= _FEWEST_ROWS and with_names >= min(len(empty) / 2, (len(corpus) - len(empty)) / 4):
        raise InputError(
            "{empty_count:,} of the {total:,} rows of {name} have no label, but {model} finds names in {share:.0%} of "
            "them, such as {examples}. Tools like doccano export the rows that nobody has opened that way. {remedy}",
            empty_count=len(empty),
            total=len(corpus),
            name=corpus.name,
            model=short_name(model.info.name),
            share=len(examples) / len(tried),
            examples=", ".join(list(dict.fromkeys(examples))[:3]),
            remedy=flag(
                "Give --empty-rows skip to leave them out, or --empty-rows keep if they truly have no names.",
                Message("Should they be left out, or do they truly have no names?"),
            ),
        )
