"""Making an atlas, or finding the one that is kept."""

from dataclasses import replace

from kattn_core.base.errors import InputError
from kattn_core.base.notes import INTERVALS_NOTE
from kattn_core.base.progress import Progress, staged
from kattn_core.base.serialization import to_stored
from kattn_core.base.wording import Message
from kattn_core.corpora.sources import read_corpus
from kattn_core.figures.tables import frame, to_csv
from kattn_core.loading import atlases
from kattn_core.loading.inputs import input_notes
from kattn_core.loading.study import provenance_of, study
from kattn_core.model.info import short_name
from kattn_core.model.model import Model
from kattn_core.store.outputs import write_output
from kattn_core.store.storage import digest
from kattn_core.studies.atlas.changes import with_changes
from kattn_core.studies.atlas.describing import description_of, summary_of
from kattn_core.studies.atlas.examples import ExamplePool
from kattn_core.studies.atlas.kept import kept_atlas
from kattn_core.studies.atlas.one_pass import watch
from kattn_core.studies.atlas.page import atlas_page
from kattn_core.studies.atlas.request import AtlasRequest
from kattn_core.studies.atlas.result import Atlas, HeadCard
from kattn_core.studies.atlas.tag_shares import with_shares
from kattn_core.studies.atlas.totals import LEAST_TOKENS, Totals
from kattn_core.tasks.names.predict import tag_all
from kattn_core.text.sentence import Corpus
from kattn_core.text.unicode import has_hangul

_FEW_SENTENCES = 500


@study
def atlas(
    model: Model,
    corpus: Corpus,
    request: AtlasRequest,
    progress: Progress,
    other: Model | None = None,
    keep: bool = False,
) -> Atlas:
    """With what changed from the `other` model. With `keep`, it is looked for and saved under KATTN_HOME."""
    model.info.check_heads(request.head)
    spans, others_name = _span_source(request, model, corpus), other.info.name if other else None
    if request.shares:
        model.require_tagging()
    whole = kept_atlas(model.info.name) if keep else None
    if whole is None or not _answers(whole, identity_of(model, corpus, spans), others_name, request.shares):
        whole = _made(model, corpus, spans, other, request.shares, progress)
        if keep:
            is_usual = _is_the_sample(corpus) and spans == "gold" and others_name in (None, model.checkpoint.base)
            _keep(whole, is_usual)
    if request.html:
        write_output(request.html, [atlas_page(whole).encode()])
    if request.csv:
        write_output(request.csv, [to_csv(frame(whole.rows(), whole.origin()))])
    cards = tuple(map(whole.card, request.head)) or whole.heads
    return replace(whole, heads=cards, asked_heads=request.head, asked_rule=request.rule)


def identity_of(model: Model, corpus: Corpus, spans: str | None) -> str:
    return digest([model.info.identity, corpus.fingerprint, spans, atlases.METHOD])


def described(model: Model, corpus: Corpus, spans: str | None, progress: Progress) -> Atlas:
    """From one pass."""
    notes = input_notes(model, corpus, map(model.tokenize, corpus))
    shape = model.info.layers, model.info.heads
    longest = min(model.width, max(len(model.tokenize(sentence)) for sentence in corpus))
    totals, pool = Totals(len(corpus), shape, longest), ExamplePool()
    named = corpus if spans else corpus.with_spans(() for _ in corpus)
    for watched in watch(model, named, spans == "predicted", progress):
        totals.add(watched)
        pool.offer(watched)
    rules, cards = totals.rule_maps(), []
    for head in range(shape[0] * shape[1]):
        habit, rule = totals.habit(head), totals.speciality(head)
        words = summary_of(habit, rule), description_of(habit, rule, has_enough=bool(rules))
        cards.append(HeadCard(*divmod(head, shape[1]), *words, habit, rule, pool.of(head, rule)))
    notes += (*_notes_on(corpus, spans), INTERVALS_NOTE)
    identity = identity_of(model, corpus, spans)
    return Atlas(
        tuple(cards), rules, shape, model.info.name, corpus.name, len(corpus), spans, model.tags, identity, notes
    )


def _made(
    model: Model, corpus: Corpus, spans: str | None, earlier: Model | None, names: int, progress: Progress
) -> Atlas:
    if earlier and not model.info.shares_start(earlier.info):
        raise InputError(
            "{first} and {second} share no starting checkpoint, so their heads don't correspond. Make an atlas of "
            "each.",
            first=short_name(model.info.name),
            second=short_name(earlier.info.name),
        )
    provenance = provenance_of([model, earlier, corpus])  # now, for what is written out
    made = replace(described(model, corpus, spans, progress), provenance=provenance)
    if earlier:
        if spans == "predicted":  # both models are asked about the same names
            tagged = tag_all(model, [model.tokenize(sentence) for sentence in corpus], progress)
            corpus = corpus.with_spans(tags.spans for tags in tagged)
        stage = staged(progress, Message("describing the other model's heads"))
        made = with_changes(made, described(earlier, corpus, spans and "gold", stage))
    return with_shares(made, model, corpus, names, progress) if names else made


def _span_source(request: AtlasRequest, model: Model, corpus: Corpus) -> str | None:
    if not len(corpus):
        raise InputError("{name} has no sentence. Give a corpus with at least one.", name=corpus.name)
    if request.spans == "gold":
        corpus.require_labels()
    if request.spans == "predicted":
        model.require_tagging()
    return request.spans or ("gold" if corpus.labelled else "predicted" if model.tags else None)


def _answers(kept: Atlas, identity: str, other: str | None, names: int) -> bool:
    return kept.identity == identity and other in (None, kept.other) and names in (0, kept.names)


def _is_the_sample(corpus: Corpus) -> bool:
    return corpus.fingerprint == read_corpus("sample").fingerprint


def _keep(made: Atlas, is_usual: bool) -> None:
    """Only the sample's is kept whole, since any other quotes sentences that may be private."""
    atlases.keep(made.model, {card.place: card.summary for card in made.heads}, to_stored(made) if is_usual else None)


def _notes_on(corpus: Corpus, spans: str | None) -> list[Message]:
    notes = []
    if spans is None:
        notes.append(Message("The corpus has no labels and the model doesn't tag, so rules about names are left out."))
    if not any(has_hangul(sentence.text) for sentence in corpus):
        notes.append(Message("The text is not Korean, so rules about nouns, verbs and particles are left out."))
    if len(corpus) < _FEW_SENTENCES:
        notes.append(
            Message(
                "A rule needs {count} tokens in each half of the corpus, so more sentences may confirm more rules.",
                count=LEAST_TOKENS,
            )
        )
    return notes
