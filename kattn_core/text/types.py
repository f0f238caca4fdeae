"""Matching a model's entity types with a corpus's, such as PER with PS."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kattn_core.base.errors import InputError
from kattn_core.base.wording import Message, flag
from kattn_core.text.sentence import Span

UNNAMED = "ENTITY"  # the one type of a model whose labels are only O, B and I
_SYNONYMS = (
    ("PS", "PER", "PERSON"),
    ("LC", "LOC", "LOCATION", "GPE"),
    ("OG", "ORG", "ORGANIZATION"),
    ("DT", "DAT", "DATE"),
    ("TI", "TIM", "TIME"),
    ("QT", "NUM", "QUANTITY"),
)


@dataclass(frozen=True)
class TypeMap:
    """`names` renames types on either side, and types in `ignored` are left out of every comparison."""

    names: Mapping[str, str] = field(default_factory=dict)
    ignored: frozenset[str] = frozenset()
    notes: tuple[Message, ...] = ()

    def rename(self, kind: str) -> str | None:
        kind = self.names.get(kind, kind)
        return None if kind in self.ignored else kind

    def __call__(self, spans: Sequence[Span]) -> tuple[Span, ...]:
        return tuple(replace(span, type=kind) for span in spans if (kind := self.rename(span.type)))


def klue_name(kind: str) -> str:
    """KLUE's name for a type that it has, and any other type's own."""
    return next((names[0] for names in _SYNONYMS if kind.upper() in names), kind)


def parse_type_map(text: str) -> dict[str, str]:
    pairs = [[name.strip() for name in pair.split("=")] for pair in text.split(",") if pair.strip()]
    if any(len(pair) != 2 or not all(pair) for pair in pairs):
        raise InputError(
            "The type map {value!r} is not a list of FROM=TO pairs. Write it like PER=PS,LOC=LC.", value=text
        )
    return {pair[0]: pair[1] for pair in pairs}


def write_type_map(names: Mapping[str, str]) -> str:
    return ",".join(f"{old}={new}" for old, new in names.items())


def match_types(model: Collection[str], corpus: Collection[str], given: Mapping[str, str] | None = None) -> TypeMap:
    """Use the `given` renamings, then well-known synonyms. Refuses when the two sides have nothing in common."""
    names = dict(given or {})
    if unknown := set(names) - {*model, *corpus}:
        raise InputError(
            "The type map renames {types}, which neither side has. Check its spelling.", types=_some(unknown)
        )
    if set(model) == {UNNAMED} and not names and UNNAMED not in corpus:
        note = Message("The model marks entities without naming their types, so only their edges are compared.")
        return TypeMap(dict.fromkeys(corpus, UNNAMED), notes=(note,))
    wanted = {names.get(kind, kind) for kind in corpus}
    for kind in model:
        twins = [other for other in wanted if klue_name(other) == klue_name(kind) and other not in model]
        if kind not in names and kind not in wanted and len(twins) == 1:
            names[kind] = twins[0]
    known = {names.get(kind, kind) for kind in model}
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
        notes.append(Message("Types were matched: {pairs}.", pairs=", ".join(f"{a} → {b}" for a, b in names.items())))
    # One tag set may merely be short of some types. Only different tag sets are cut down to what they share.
    ignored = wanted ^ known if wanted and (names or (wanted - known and known - wanted)) else set()
    if ignored:
        notes.append(
            Message(
                "Only one side has {types}, so those entities are left out of the comparison.", types=_some(ignored)
            )
        )
    elif wanted - known:
        notes.append(
            Message("The model has no tag for {types}, so those entities count as missed.", types=_some(wanted - known))
        )
    elif wanted and known - wanted:
        notes.append(
            Message(
                "These sentences have no {types}, so any that the model finds count as errors.",
                types=_some(known - wanted),
            )
        )
    return TypeMap(names, frozenset(ignored), tuple(notes))


def _some(types: Collection[str]) -> str:
    names = sorted(types)
    return ", ".join(names if len(names) <= 10 else [*names[:10], "…"])
