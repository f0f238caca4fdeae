"""How a user says which model to load and which sentences to study, and how to read them."""

from dataclasses import dataclass

from kattn_core.base.messages import Message
from kattn_core.base.request import Idle, Request, option, without
from kattn_core.corpora.options import ReadOptions
from kattn_core.text.sentence import check_text

SUBWORD_RULES = {
    "all": Message("every token"),
    "first": Message("each word's first subword"),
    "first-split": Message("first subwords, punctuation apart"),
}
PRECISIONS = {name: name for name in ("float32", "float16", "bfloat16")}
TAGGINGS = {"characters": Message("By character"), "tokens": Message("By token, as in the paper")}
_SOURCE_HELP = "a file, a folder, a zip, `sample`, or a hub data set such as klue/klue:ner:validation"


@dataclass(frozen=True, kw_only=True)
class DeviceOptions(Request):
    device: str | None = option(None, "cpu, cuda, cuda:N or mps (default: the best one present)")


@dataclass(frozen=True, kw_only=True)
class ModelOptions(DeviceOptions):
    model: str | None = option(
        None, "a folder or hub name (default: your latest KLUE RoBERTa that tested as good, else the starter)"
    )
    labels: str | None = option(
        None,
        Message("Needed only for LABEL_0, LABEL_1…: klue-hub, klue-baseline, or the tags with commas between."),
        Message("Label order"),
    )
    subwords: str | None = option(
        None,
        Message("Which tokens the model was trained to tag."),
        Message("It was trained to tag"),
        choices=SUBWORD_RULES,
    )
    tagging: str = option(
        "characters",
        Message(
            "By character, a model's character head can end a name inside a token, if it has one. By token is the "
            "paper's plain reading. Attention is the same either way."
        ),
        Message("Read tags"),
        choices=TAGGINGS,
    )
    precision: str = option("float32", "half precision is for GPUs", choices=PRECISIONS)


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
