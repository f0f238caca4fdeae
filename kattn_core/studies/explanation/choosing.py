"""The name that a request picks in a text, or all the names of a corpus."""

from dataclasses import dataclass, replace

from kattn_core.base.errors import InputError
from kattn_core.base.wording import Message, flag
from kattn_core.loading.inputs import Inputs, input_notes
from kattn_core.model.model import Model
from kattn_core.studies.explanation.name import Name
from kattn_core.studies.explanation.request import WithName
from kattn_core.tasks.names.predict import tag, tag_all
from kattn_core.text.paragraphs import sentence_ranges
from kattn_core.text.sentence import Span
from kattn_core.text.typed import check_spans
from kattn_core.text.types import match_types


@dataclass(frozen=True)
class CorpusNames:
    """Each name with its sentence's number. `sentence_spans` holds each sentence's spans, in the model's types."""

    names: list[tuple[int, Name]]
    sentence_spans: list[tuple[Span, ...]]
    source: str
    notes: tuple[Message, ...]


def one_name(request: WithName, text: str, model: Model) -> tuple[Name, tuple[Message, ...]]:
    """A paragraph is split as `analyze` splits it, unless a span is given."""
    model.require_tagging()
    ranges = sentence_ranges(text, not request.keep_paragraphs and request.span is None)
    sentences = [model.tokenizer(text[start:end]) for start, end in ranges]
    notes, start = list(model.notes_on(sentences)), 0
    if request.span:
        name = Name.of(model, sentences[0], check_spans(text, [request.span])[0])
    else:
        tagged = zip(ranges, sentences, tag(model, sentences), strict=True)
        found = [(start, tokens, span, own) for (start, _), tokens, own in tagged for span in own.spans]
        if request.entity >= len(found):
            raise InputError(
                "The model found {count} entit{count:y/ies} here, so it has no number {number}. {remedy}",
                count=len(found),
                number=request.entity,
                remedy=flag("Give the name with --span, such as 0-3-PS.", Message("Choose a name.")),
            )
        start, tokens, span, own_tags = found[request.entity]
        name = Name.of(model, tokens, span, own_tags)
    if len(name.tokens.text) < len(text):
        notes.append(Message("Only the sentence, or the window, that holds the name was read."))
    return replace(name, offset=name.offset + start), tuple(notes)


def corpus_names(request: WithName, inputs: Inputs) -> CorpusNames:
    corpus, model = inputs.corpus, inputs.model
    model.require_tagging()
    tokens = [model.tokenize(sentence) for sentence in corpus]
    notes, source = (
        list(input_notes(model, corpus, tokens)),
        request.spans or ("gold" if corpus.labelled else "predicted"),
    )
    tagged = tag_all(model, tokens, inputs.progress) if source == "predicted" else None
    if tagged is None:
        corpus.require_labels()
        types = match_types(model.types, corpus.types, request.type_map)
        own_type = {types.rename(kind): kind for kind in model.types if types.rename(kind)}
        notes += types.notes if types.names or types.ignored else ()
        spans = [
            tuple(replace(span, type=own_type.get(types.rename(span.type), span.type)) for span in own.spans or ())
            for own in corpus
        ]
    else:
        spans = [own.spans for own in tagged]
    names, left_out = [], 0
    for number, own in enumerate(spans):
        for span in own:
            try:
                names.append((number, Name.of(model, tokens[number], span, tagged[number] if tagged else None)))
            except InputError:
                left_out += 1
    if not names:
        raise InputError("{name} has no name that the model can tag. Give sentences with entities.", name=corpus.name)
    if left_out:
        notes.append(
            Message(
                "Names left out, as no token starts inside them or the model lacks their type: {count:,}.",
                count=left_out,
            )
        )
    return CorpusNames(names, spans, source, tuple(notes))
