"""Making an atlas, or finding the one that is kept."""

import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from kattn_core.attention import STEPS
from kattn_core.attention.secants import Levels
from kattn_core.attention.shares import Path, ShareSums, in_batches
from kattn_core.base.arrays import Floats, Head
from kattn_core.base.messages import InputError, Message, Progress, Step, staged
from kattn_core.base.result import INTERVALS_NOTE, to_stored
from kattn_core.corpora.sources import read_corpus
from kattn_core.figures.tables import frame, write_csv
from kattn_core.loading import atlases
from kattn_core.loading.study import input_notes, provenance_of, study
from kattn_core.model.info import short_name
from kattn_core.model.model import Model
from kattn_core.patterns.rules import rule_name, rule_words
from kattn_core.stats.bootstrap import over_sentences
from kattn_core.store.outputs import write_output
from kattn_core.store.storage import digest
from kattn_core.studies.atlas.presenter import atlas_page
from kattn_core.studies.atlas.schema import (
    Atlas,
    AtlasRequest,
    Before,
    Habit,
    HeadCard,
    RuleMap,
    Speciality,
    kept_atlas,
)
from kattn_core.studies.atlas.totals import LEAST_EXCESS, LEAST_TOKENS, Totals
from kattn_core.studies.atlas.watching import ExamplePool, watch
from kattn_core.tasks.names.name import Name
from kattn_core.tasks.names.predict import tag, tag_all
from kattn_core.text.sentence import Corpus
from kattn_core.text.unicode import has_hangul

_FEW_SENTENCES = 500
_FEW_NOTE = Message(
    "A rule needs {count} tokens in each half of the corpus, so more sentences may confirm more rules.",
    count=LEAST_TOKENS,
)
# Each as a few words, and as a sentence's opening.
HABITS = {
    "marks": (Message("rests on the marks"), Message("Rests on the marks")),
    "itself": (Message("looks at the token itself"), Message("Looks at the token itself")),
    "previous": (Message("looks one token back"), Message("Looks one token back")),
    "next": (Message("looks one token ahead"), Message("Looks one token ahead")),
    "spread": (Message("spreads its attention"), Message("Spreads its attention")),
}
_LEAST_HABIT_CHANGE = 0.2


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
            _keep(whole, model, corpus)
    if request.html:
        write_output(request.html, [atlas_page(whole).encode()])
    if request.csv:
        whole = replace(whole, notes=whole.notes + write_csv(request.csv, [frame(whole.rows(), whole.origin())]))
    cards = tuple(map(whole.card, request.head)) or whole.heads
    return replace(whole, heads=cards, asked_heads=request.head, asked_rule=request.rule)


def identity_of(model: Model, corpus: Corpus, spans: str | None) -> str:
    return digest([model.info.identity, corpus.fingerprint, spans, atlases.METHOD])


def _described(model: Model, corpus: Corpus, spans: str | None, progress: Progress) -> Atlas:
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
    made = replace(_described(model, corpus, spans, progress), provenance=provenance)
    if earlier:
        if spans == "predicted":  # both models are asked about the same names
            tagged = tag_all(model, [model.tokenize(sentence) for sentence in corpus], progress)
            corpus = corpus.with_spans(tags.spans for tags in tagged)
        stage = staged(progress, Message("describing the other model's heads"))
        then = _described(earlier, corpus, spans and "gold", stage)
        cards = (replace(card, before=_before(card, made, then)) for card in made.heads)
        made = replace(made, heads=tuple(cards), other=then.model)
    return _with_shares(made, model, corpus, names, progress) if names else made


def _span_source(request: AtlasRequest, model: Model, corpus: Corpus) -> str | None:
    if not len(corpus):
        raise InputError("{name} has no sentence. Give a corpus with at least one.", name=corpus.name)
    if request.spans == "gold":
        corpus.require_labels()
    if request.spans == "predicted":
        model.require_tagging()
    return request.spans or ("gold" if corpus.labelled else "predicted" if model.tags else None)


def _answers(kept: Atlas, identity: str, other: str | None, names: int) -> bool:
    has_shares = not names or (kept.names, kept.steps) == (names, STEPS)
    return kept.identity == identity and other in (None, kept.other) and has_shares


def _keep(made: Atlas, model: Model, corpus: Corpus) -> None:
    """Only the sample's is kept whole, since any other quotes sentences that may be private."""
    is_the_sample = corpus.fingerprint == read_corpus("sample").fingerprint
    is_usual = is_the_sample and made.spans == "gold" and made.other in (None, model.checkpoint.base)
    atlases.keep(made.model, {card.place: card.summary for card in made.heads}, to_stored(made) if is_usual else None)


def _notes_on(corpus: Corpus, spans: str | None) -> list[Message]:
    notes = []
    if spans is None:
        notes.append(Message("The corpus has no labels and the model doesn't tag, so rules about names are left out."))
    if not any(has_hangul(sentence.text) for sentence in corpus):
        notes.append(Message("The text is not Korean, so rules about nouns, verbs and particles are left out."))
    if len(corpus) < _FEW_SENTENCES:
        notes.append(_FEW_NOTE)
    return notes


def summary_of(habit: Habit, rule: Speciality | None) -> Message:
    return rule_words(rule.who, rule.what) if rule else HABITS[habit.kind][0]


def description_of(habit: Habit, rule: Speciality | None, has_enough: bool) -> Message:
    opening = HABITS[habit.kind][1]
    if rule:
        return Message(
            "{habit}, but {rule}: {score:.0%} of its attention, where position alone would give {position:.0%}.",
            habit=opening,
            rule=rule_words(rule.who, rule.what),
            score=rule.score,
            position=rule.position,
        )
    about = {"habit": opening, "share": habit.share}
    if has_enough:
        return Message("{habit} ({share:.0%}), and has no confirmed rule.", **about)
    return Message("{habit} ({share:.0%}); there is too little data to look for a rule.", **about)


def _before(card: HeadCard, atlas: Atlas, earlier: Atlas) -> Before:
    then = earlier.card(card.place)
    same_rule = _map_of(card.speciality, earlier)
    score = float(same_rule.score[card.place]) if same_rule else None
    return Before(then.summary, then.habit, then.speciality, score, _has_changed(card, then, atlas, earlier))


def _has_changed(now: HeadCard, then: HeadCard, atlas: Atlas, earlier: Atlas) -> bool:
    """Another description is not enough, as a rule near its threshold comes and goes by chance."""
    rules = [rule for rule in (now.speciality, then.speciality) if rule]
    if not rules:
        kind = now.habit.kind
        return kind != then.habit.kind and now.habit.share - then.habit.shares[kind] >= _LEAST_HABIT_CHANGE
    if len(rules) == 2 and rules[0].what == rules[1].what:
        return False
    return any(_moved(rule, now.place, atlas, earlier) >= LEAST_EXCESS for rule in rules)


def _moved(rule: Speciality, head: Head, atlas: Atlas, earlier: Atlas) -> float:
    now, then = _map_of(rule, atlas), _map_of(rule, earlier)
    return float(abs(now.excess[head] - then.excess[head])) if now and then else 0.0


def _map_of(rule: Speciality | None, atlas: Atlas) -> RuleMap | None:
    return atlas.rule(rule_name(rule.who, rule.what)) if rule else None


def _with_shares(atlas: Atlas, model: Model, corpus: Corpus, count: int, progress: Progress) -> Atlas:
    chosen, sentences, shares = list(islice(_names(model, corpus), count)), list[int](), list[Floats]()
    names, levels = [name for _, name in chosen], Levels(STEPS)
    for batch in in_batches(names, levels):
        progress(Step(Message("explaining"), len(shares), len(names)))
        sentences += [chosen[number][0] for number in batch]
        shares += _by_head([names[number] for number in batch], levels)
    if not shares:
        raise InputError("The model finds no name in {name}, so it has no tags to share out.", name=corpus.name)
    estimate = over_sentences(sentences, len(corpus), shares, [heads.sum() for heads in shares])
    cards = (replace(card, share=estimate.at(*card.place)) for card in atlas.heads)
    return replace(atlas, heads=tuple(cards), names=len(shares), steps=STEPS)


def _by_head(names: list[Name], levels: Levels) -> Iterator[Floats]:
    path = Path(names[0].model, [name.texts for name in names], levels)
    tallies = {path.course(path.as_explained(name)): ShareSums(name) for name in names}
    path.follow({course: [tally.add_shares] for course, tally in tallies.items()})
    for course, tally in tallies.items():
        heads = tally.sums().heads
        course.require_sum(heads)
        yield heads


def _names(model: Model, corpus: Corpus) -> Iterator[tuple[int, Name]]:
    """The model's own names, one from each sentence before any gives a second, in a seeded order."""
    generator = random.Random(0)
    later: list[tuple[int, Name]] = []
    for number in generator.sample(range(len(corpus)), len(corpus)):
        tokens, names = model.tokenize(corpus.sentences[number]), []
        for span in tag(model, [tokens])[0].spans:
            with suppress(InputError):  # one that starts inside a token has no margin
                names.append((number, Name.of(model, tokens, span)))
        generator.shuffle(names)
        later += names[1:]
        yield from names[:1]
    yield from later
