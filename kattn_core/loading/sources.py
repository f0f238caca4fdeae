"""How a user says which sentences to study."""

from dataclasses import dataclass

from kattn_core.base.request import Idle, Request, option, without
from kattn_core.base.wording import Message
from kattn_core.corpora.options import ReadOptions
from kattn_core.text.typed import check_text

_SOURCE_HELP = "a file, a folder, a zip, `sample`, or a hub data set such as klue/klue:ner:validation"


@dataclass(frozen=True, kw_only=True)
class Selection(Request):
    limit: int | None = option(None, "take the first N sentences", parse=int)
    sample: int | None = option(
        None, Message("Take this many sentences at random."), Message("Sentences, at most"), parse=int, address="n"
    )
    seed: int = option(
        0, Message("The seed of the random sample."), Message("Seed of the sample"), within=(0, 2**32 - 1)
    )

    def idle(self) -> Idle:
        if self.sample is None:
            yield ["seed"], without(self.named("sample"))


@dataclass(frozen=True, kw_only=True)
class DataOptions(Selection):
    data: str | None = option(None, _SOURCE_HELP)


@dataclass(frozen=True, kw_only=True)
class DataOrSample(DataOptions):
    data: str | None = option("sample", _SOURCE_HELP)


@dataclass(frozen=True, kw_only=True)
class TextsOptions(DataOptions):
    """For a study that wants every text, with labels or without. Its sources stand one to a line."""

    data: str | None = option(None, f"one or more of: {_SOURCE_HELP}; or - for standard input", takes_several=True)


@dataclass(frozen=True, kw_only=True)
class PositionalData(Selection):
    data: str = option("", _SOURCE_HELP, positional=True, required=True)


def idle_on_a_text(request: Request, *about_the_corpus: str) -> Idle:
    """For a study that takes either a text or a corpus, and was given the text."""
    names = {*request.settings_of(DataOptions, ReadOptions), *about_the_corpus}
    yield names, Message("when a text is given, as no corpus is read")


def idle_on_labels() -> Idle:
    """For a study that reads only labelled sentences."""
    yield ["keep_paragraphs"], Message("here, as labelled text is never split")


@dataclass(frozen=True, kw_only=True)
class WithText(Request):
    text: str = option("", "a sentence or a paragraph", positional=True, required=True, convert=check_text)
