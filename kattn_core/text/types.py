"""Matching a model's entity types with a corpus's, such as PER with PS."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kattn_core.errors import InputError
from kattn_core.text.sentence import Span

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
    notes: tuple[str, ...] = ()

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
        raise InputError(f"The type map {text!r} is not a list of FROM=TO pairs. Write it like PER=PS,LOC=LC.")
    return {pair[0]: pair[1] for pair in pairs}


def match_types(model: Collection[str], corpus: Collection[str], given: Mapping[str, str] | None = None) -> TypeMap:
    """Use the `given` renamings, then well-known synonyms. Refuses when the two sides have nothing in common."""
    names = dict(given or {})
    if unknown := sorted(set(names) - {*model, *corpus}):
        raise InputError(f"The type map renames {', '.join(unknown)}, which neither side has. Check its spelling.")
    wanted = {names.get(kind, kind) for kind in corpus}
    for kind in model:
        twins = [other for other in wanted if klue_name(other) == klue_name(kind) and other not in model]
        if kind not in names and kind not in wanted and len(twins) == 1:
            names[kind] = twins[0]
    known = {names.get(kind, kind) for kind in model}
    if wanted and not wanted & known:
        raise InputError(
            f"The model's types ({_some(model)}) and the corpus's ({_some(corpus)}) have nothing in common, so they "
            "can't be compared. Give a type map (--type-map), such as PER=PS,LOC=LC."
        )
    notes = ["Types were matched: " + ", ".join(f"{old} → {new}" for old, new in names.items()) + "."] if names else []
    # One tag set may merely be short of some types. Only different tag sets are cut down to what they share.
    ignored = wanted ^ known if wanted and (names or (wanted - known and known - wanted)) else set()
    if ignored:
        notes.append(f"Only one side has {_some(ignored)}, so those entities are left out of the comparison.")
    elif wanted - known:
        notes.append(f"The model has no tag for {_some(wanted - known)}, so those entities count as missed.")
    elif wanted and known - wanted:
        notes.append(f"These sentences have no {_some(known - wanted)}, so any that the model finds count as errors.")
    return TypeMap(names, frozenset(ignored), tuple(notes))


def _some(types: Collection[str]) -> str:
    names = sorted(types)
    return ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")
