"""Which types a run learns from the data, and which it keeps from its base. No torch."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from kattn_core.base.messages import InputError, Message, flag, joined
from kattn_core.text.sentence import Corpus, Span
from kattn_core.text.types import klue_name, match_types, write_type_map
from kattn_core.training.recipe import Recipe

HANDFUL = 10  # a type with fewer names has only a handful


@dataclass(frozen=True)
class TypePlan:
    """`labelled` types are learnt from the data's labels, and `kept` ones from the base's own entities.

    `heirs` gives each type of the base that lives on its name in the new model, which is the data's if it has one.
    """

    labelled: tuple[str, ...]
    kept: tuple[str, ...]
    dropped: tuple[str, ...]
    heirs: Mapping[str, str]

    @property
    def all(self) -> list[str]:
        return sorted({*self.labelled, *self.kept})

    @property
    def new(self) -> list[str]:
        return [kind for kind in self.labelled if kind not in self.heirs.values()]

    def inherited(self, spans: Sequence[Span]) -> tuple[Span, ...]:
        """The base's spans, under the new model's names."""
        return tuple(replace(span, type=self.heirs[span.type]) for span in spans if span.type in self.heirs)

    def filling(self, labels: Sequence[Span], by_base: Sequence[Span]) -> tuple[Span, ...]:
        """The base's entities of the kept types that overlap none of the user's."""
        return tuple(span for span in self.inherited(by_base) if span.type in self.kept and _is_free(span, labels))

    def notes(self, base: str) -> Iterator[Message]:
        if self.heirs:
            yield Message("Training goes on from the tagging head of {name}.", name=base)
        if self.heirs and self.new:
            yield Message("New to it: {types}.", types=", ".join(self.new))
        if self.kept:
            yield Message(
                "Kept, with what {name} finds filled in where the data has no label: {types}.",
                name=base,
                types=", ".join(self.kept),
            )
        if self.dropped:
            yield Message("Dropped, as asked: {types}.", types=", ".join(self.dropped))


def unlabelled_types(model_types: Collection[str], corpus: Corpus) -> tuple[str, ...]:
    """Those of the model's types that the corpus has no label of, under any name."""
    type_map = match_types(model_types, corpus.types)
    labelled = {type_map.rename(kind) for kind in corpus.types} - {None}
    return tuple(kind for kind in model_types if type_map.rename(kind) not in labelled)


def plan_types(base_types: Sequence[str], counts: Mapping[str, int], recipe: Recipe) -> TypePlan:
    """`counts` holds the number of names of each of the data's types, before the recipe renames any."""
    _require_known("type_map", recipe.type_map, counts)
    names: Counter[str] = Counter()
    for kind, count in counts.items():
        names[recipe.type_map.get(kind, kind)] += count
    _require_known("new_types", recipe.new_types, names)
    _require_known("drop_types", recipe.drop_types, base_types)
    lasting = [kind for kind in base_types if kind not in recipe.drop_types or kind in names]
    unfamiliar = [kind for kind, _ in names.most_common() if kind not in (*base_types, *recipe.new_types)]
    if base_types:
        _ask_about_slips(unfamiliar, names, lasting, recipe)
    heirs: dict[str, str] = {}
    for kind in lasting:
        synonyms = [other for other in unfamiliar if klue_name(other) == klue_name(kind) and kind not in names]
        heirs[kind] = next((other for other in synonyms if other not in heirs.values()), kind)
    kept = [kind for kind in lasting if heirs[kind] not in names]
    return TypePlan(tuple(sorted(names)), tuple(kept), tuple(sorted({*base_types} - {*lasting})), heirs)


def keeping_stray_types(
    types: TypePlan, rare: Collection[str], corpus: Corpus, by_base: Sequence[Sequence[Span]]
) -> TypePlan:
    """One organisation marked in a file of people doesn't say that the dozens of others there are none."""
    counts, unmarked = corpus.name_counts, Counter[str]()
    for labels, spans in zip(corpus.gold, by_base, strict=True):
        unmarked.update(span.type for span in types.inherited(spans) if _is_free(span, labels))
    stray = {kind for kind in rare if unmarked[kind] >= max(HANDFUL, 4 * counts[kind])}
    common = [kind for kind in types.labelled if kind in types.heirs.values() and kind not in rare]
    is_base_wild = sum(unmarked[kind] for kind in common) > sum(counts[kind] for kind in common)
    if is_base_wild or stray == set(types.labelled):  # or they are all that the user set out to teach
        return types
    labelled = tuple(kind for kind in types.labelled if kind not in stray)
    return replace(types, labelled=labelled, kept=tuple(sorted({*types.kept, *stray})))


def filled_in(corpus: Corpus, types: TypePlan, by_base: Sequence[Sequence[Span]]) -> Corpus:
    pairs = zip(corpus.gold, by_base, strict=True)
    return corpus.with_spans(tuple(sorted((*labels, *types.filling(labels, spans)))) for labels, spans in pairs)


def slip_answers(error: Message | None) -> dict[str, str]:
    """If that is the question about slips, the text of each setting that would answer it."""
    values = error.values if error else {}
    return {name: values[name] for name in ("type_map", "new_types") if "slips" in values}


def _ask_about_slips(unfamiliar: list[str], names: Counter[str], base_types: Sequence[str], recipe: Recipe) -> None:
    established = [*(kind for kind, count in names.most_common() if count >= HANDFUL), *base_types]
    slips = {
        kind: meant
        for kind in unfamiliar
        if names[kind] < HANDFUL and (meant := next((other for other in established if _resembles(kind, other)), None))
    }
    if not slips:
        return
    type_map, new_types = write_type_map(recipe.type_map | slips), ",".join([*recipe.new_types, *slips])
    questions = (
        Message("{kind} ({count} name{count:/s}) for {meant}", kind=kind, count=names[kind], meant=meant)
        for kind, meant in slips.items()
    )
    raise InputError(
        "The data has what looks like a slip: {slips}. {remedy}",
        slips=joined(questions),
        remedy=flag(
            f"Give --type-map {type_map} to correct that, or --new-types {new_types} if it is meant.",
            Message("Should that be corrected, or is it meant?"),
        ),
        type_map=type_map,
        new_types=new_types,
    )


def _resembles(kind: str, other: str) -> bool:
    first, second = kind.upper(), other.upper()
    is_misspelt = sorted(first) == sorted(second) or SequenceMatcher(None, first, second).ratio() >= 0.8
    return is_misspelt or klue_name(kind) == klue_name(other)


def _require_known(setting: str, given: Collection[str], known: Collection[str]) -> None:
    if unknown := [kind for kind in given if kind not in known]:
        raise InputError(
            "{setting} names {kind}, but the types that it can name are: {known}. Check its spelling.",
            setting=Recipe.named(setting),
            kind=unknown[0],
            known=", ".join(sorted(known)) or "–",
        )


def _is_free(span: Span, labels: Sequence[Span]) -> bool:
    return not any(map(span.overlaps, labels))
