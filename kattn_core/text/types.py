"""Matching a model's entity types with a corpus's, such as PER with PS."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kattn_core.base.messages import InputError, Message, flag, warning
from kattn_core.text.morphemes import without_particle
from kattn_core.text.sentence import Corpus, Sentence, Span
from kattn_core.text.unicode import has_hangul

WHOLE_WORDS_NOTE = Message(
    "The labels cover whole words, particles included, so the model's names were widened to their words to compare."
)
# In text labelled to the character, over half the names end inside a word, and hardly one ends in a particle.
_LEAST_WHOLE, _LEAST_WITH_PARTICLE = 0.95, 0.05
_MOST_ANALYSED = 200
TypeGroups = Sequence[Collection[str]]
UNNAMED = "ENTITY"  # the one type of a model whose labels are only O, B and I
_SYNONYMS = (
    ("PS", "PER", "PERSON"),
    ("LC", "LOC", "LOCATION", "GPE"),
    ("OG", "ORG", "ORGANIZATION"),
    ("DT", "DAT", "DATE"),
    ("TI", "TIM", "TIME"),
    ("QT", "NUM", "QUANTITY"),
)
_FINE_PREFIXES = {"LCP": "LC", "LCG": "LC", "OGG": "OG"}  # the National Institute of Korean Language's


@dataclass(frozen=True)
class WordRule:
    """A word runs on for as long as it `continues` over each character, or until its corpus starts another."""

    continues: Callable[[str], bool]

    def widened(self, sentence: Sentence, span: Span) -> Span:
        text, given_starts = sentence.text, sentence.word_starts or ()
        start, end = span.start, span.end
        while start > 0 and start not in given_starts and self.continues(text[start - 1]):
            start -= 1
        while end < len(text) and end not in given_starts and self.continues(text[end]):
            end += 1
        return replace(span, start=start, end=end)

    def __call__(self, sentence: Sentence, spans: Iterable[Span]) -> tuple[Span, ...]:
        """A word has one tag, so the first name in it keeps it, and one of the same type joins that name."""
        kept: list[Span] = []
        for span in (self.widened(sentence, span) for span in spans):
            if not kept or kept[-1].end <= span.start:
                kept.append(span)
            elif kept[-1].type == span.type:
                kept[-1] = replace(kept[-1], end=span.end)
            elif rest := sentence.text[kept[-1].end : span.end].lstrip():
                kept.append(replace(span, start=span.end - len(rest)))
        return tuple(kept)


BY_SPACES = WordRule(lambda letter: not letter.isspace())
_RULES = (BY_SPACES, WordRule(str.isalnum))


def word_rule(corpus: Corpus) -> WordRule | None:
    """How the corpus cuts its words, at spaces or at punctuation too, if it tags them whole."""
    names = [(sentence, span) for sentence in corpus for span in sentence.spans or ()]
    whole = {rule: sum(rule.widened(sentence, span) == span for sentence, span in names) for rule in _RULES}
    rule = max(whole, key=whole.__getitem__)
    if not names or whole[rule] < _LEAST_WHOLE * len(names):
        return None
    tried = names[:: 1 + len(names) // _MOST_ANALYSED]
    with_particle = sum(without_particle(row.text, span) != span for row, span in tried if has_hangul(row.text))
    return rule if with_particle >= _LEAST_WITH_PARTICLE * len(tried) else None


@dataclass(frozen=True)
class TypeMap:
    """`names` renames types on either side, and types in `ignored` are left out of every comparison.

    `left_out` counts the gold entities of those types. `words` is set if the gold covers whole words.
    """

    names: Mapping[str, str] = field(default_factory=dict)
    ignored: frozenset[str] = frozenset()
    notes: tuple[Message, ...] = ()
    left_out: Mapping[str, int] = field(default_factory=dict)
    words: WordRule | None = None

    def rename(self, kind: str) -> str | None:
        kind = self.names.get(kind, kind)
        return None if kind in self.ignored else kind

    def __call__(self, spans: Sequence[Span]) -> tuple[Span, ...]:
        return tuple(replace(span, type=kind) for span in spans if (kind := self.rename(span.type)))

    def relabelled(self, corpus: Corpus) -> Corpus:
        return corpus.with_spans(map(self, corpus.gold))

    def compared(self, model: Iterable[str], corpus: Corpus) -> list[str]:
        """The types of either side that are compared."""
        return sorted({name for kind in (*model, *corpus.types) if (name := self.rename(kind))})

    def predicted(self, sentence: Sentence, spans: Sequence[Span]) -> tuple[Span, ...]:
        """A model's spans as they are held against the gold."""
        return self.words(sentence, self(spans)) if self.words else self(spans)


def klue_name(kind: str) -> str:
    """KLUE's name for a type that it has, and any other type's own."""
    return next((names[0] for names in _SYNONYMS if kind.upper() in names), kind)


def broad_name(kind: str) -> str:
    """The same for a fine type too, such as PS_NAME, LCP_CITY or person-actor."""
    prefix = re.split(r"[-_./]", kind)[0]
    broad = _FINE_PREFIXES.get(prefix.upper(), klue_name(prefix))
    return broad if any(broad in names for names in _SYNONYMS) else kind


def parse_type_map(text: str) -> dict[str, str]:
    pairs = [[name.strip() for name in pair.split("=")] for pair in text.split(",") if pair.strip()]
    if any(len(pair) != 2 or not all(pair) for pair in pairs):
        raise InputError(
            "The type map {value!r} is not a list of FROM=TO pairs. Write it like PER=PS,LOC=LC.", value=text
        )
    for name, count in Counter(old for old, _ in pairs).items():
        if count > 1:
            raise InputError("{name} is given twice. Give each once.", name=name)
    return {pair[0]: pair[1] for pair in pairs}


def write_type_map(names: Mapping[str, str]) -> str:
    return ",".join(f"{old}={new}" for old, new in names.items())


def match_corpus(
    model: Collection[str], corpus: Corpus, given: Mapping[str, str] | None = None, apart: TypeGroups = ()
) -> TypeMap:
    """How to compare a model with a labelled corpus. The notes open with how many gold entities that leaves out."""
    types = match_types(model, corpus.types, given, apart)
    if words := word_rule(corpus):
        types = replace(types, words=words, notes=(*types.notes, WHOLE_WORDS_NOTE))
    counts = corpus.name_counts
    left_out = {kind: count for kind, count in counts.most_common() if types.rename(kind) is None}
    if not left_out:
        return types
    note = warning(
        "{count:,} of the {total:,} gold entities ({share:.0%}) are left out, since the model has no tag for {types}. "
        "The figures cover only the rest.",
        count=sum(left_out.values()),
        total=counts.total(),
        share=sum(left_out.values()) / counts.total(),
        types=_listed(list(left_out)),
    )
    return replace(types, notes=(note, *types.notes), left_out=left_out)


def match_types(
    model: Collection[str], corpus: Collection[str], given: Mapping[str, str] | None = None, apart: TypeGroups = ()
) -> TypeMap:
    """Use the `given` renamings, then well-known synonyms. Refuses when the two sides have nothing in common.

    `apart` are groups of the model's types that it learnt from other labels than the rest.
    """
    names = dict(given or {})
    if unknown := set(names) - {*model, *corpus}:
        raise InputError(
            "The type map renames {types}, which neither side has. Check its spelling.", types=_some(unknown)
        )
    if set(model) == {UNNAMED} and not names and UNNAMED not in corpus:
        note = Message("The model marks entities without naming their types, so only their edges are compared.")
        return TypeMap(dict.fromkeys(corpus, UNNAMED), notes=(note,))
    alike = _alike({names.get(kind, kind) for kind in model}, {names.get(kind, kind) for kind in corpus})
    names = alike | {old: alike.get(new, new) for old, new in names.items()}
    known, wanted = ({names.get(kind, kind) for kind in side} for side in (model, corpus))
    if wanted and not wanted & known:
        raise InputError(
            "The model's types ({model}) and the corpus's ({corpus}) have nothing in common, so they can't be "
            "compared. Give {setting}, such as PER=PS,LOC=LC.",
            model=_some(model),
            corpus=_some(corpus),
            setting=flag("a type map (--type-map)", Message("a type map")),
        )
    notes = []
    if names:
        notes.append(Message("Types were matched: {pairs}.", pairs=_pairs(names)))
    # One tag set may merely be short of some types. Only different tag sets are cut down to what they share.
    ignored = wanted ^ known if wanted and (names or (wanted - known and known - wanted)) else set()
    for group in (*apart, *_grouped_by_name(known)):
        renamed = {names.get(kind, kind) for kind in group} & known
        if wanted and not wanted & renamed:
            ignored |= renamed
    if ignored:
        notes.append(
            Message(
                "Only one side has {types}, so those entities are left out of the comparison.", types=_some(ignored)
            )
        )
    if missed := wanted - known - ignored:
        notes.append(
            Message("The model has no tag for {types}, so those entities count as missed.", types=_some(missed))
        )
    if wanted and (absent := known - wanted - ignored):
        notes.append(
            Message(
                "These sentences have no {types}, so any that the model finds count as errors.", types=_some(absent)
            )
        )
    return TypeMap(names, frozenset(ignored), tuple(notes))


def _grouped_by_name(types: set[str]) -> TypeGroups:
    """Beside KLUE's types, any other was added, and labels made for the one need not cover the other."""
    usual = {kind for kind in types if any(kind.upper() in names for names in _SYNONYMS)}
    return [usual, *({kind} for kind in types - usual)] if usual else []


def _alike(model: set[str], corpus: set[str]) -> dict[str, str]:
    """Among types of one broad kind, several on one side take the name of the only one on the other.

    Two sets of fine types with nothing in common are compared by their broad kind.
    """
    names: dict[str, str] = {}
    for broad in sorted(set(map(broad_name, model))):
        tagged, gold = (sorted(kind for kind in side if broad_name(kind) == broad) for side in (model, corpus))
        if len(tagged) == 1 and klue_name(tagged[0]) == broad and list(map(klue_name, gold)) != [broad]:
            names |= {kind: tagged[0] for kind in gold if kind != tagged[0]}
        elif len(gold) == 1 and gold[0] not in tagged and klue_name(gold[0]) == broad:
            names |= dict.fromkeys(tagged, gold[0])
        elif gold and not set(tagged) & set(gold):
            names |= {kind: broad for kind in (*tagged, *gold) if kind != broad}
    return names


def _pairs(names: Mapping[str, str]) -> str:
    groups = {new: _listed([old for old in names if names[old] == new], 3, "/") for new in names.values()}
    return ", ".join(f"{old} → {new}" for new, old in groups.items())


def _some(types: Collection[str]) -> str:
    return _listed(sorted(types))


def _listed(names: Sequence[str], most: int = 10, separator: str = ", ") -> str:
    return separator.join(names if len(names) <= most else [*names[:most], "…"])
