"""What every study gives back, what it was made from, its JSON, and the notes that several kinds of result share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, is_dataclass, replace
from functools import cache
from importlib.metadata import version
from types import UnionType
from typing import Any, TypeVar, final, get_args

import numpy as np
from cattrs import Converter
from cattrs.gen import make_dict_structure_fn

from kattn_core import __version__
from kattn_core.base.arrays import Bools, Floats, Json, plain
from kattn_core.base.messages import Message, say, warning, worded

T = TypeVar("T")
_SHORT = 10  # digits of a hash that are enough for a caption
MOST_TRAINED_ON = 0.1  # of a test's sentences, for its figures to stand for the model
INTEGRATED_NOTE = Message(
    "These shares are integrated gradients, as an earlier kattn made them. Explain it again for exact shares."
)
INTERVALS_NOTE = Message("Intervals are 95%, and cover the choice of sentences, not of training seed.")
HELD_OUT_NOTE = Message(
    "The heads were chosen on one half of the sentences. These figures are from the other, held-out half, so luck in "
    "the choice doesn't inflate them."
)
SAMPLE_NOTE = Message("The sample is a model-labelled demonstration: no figure on it counts as a finding.")
TOO_LITTLE = Message("too little data")
TOO_LITTLE_NOTE = Message("Too little data: fewer than 30 sentences have what this needs, so nothing is judged.")
NOT_KOREAN_NOTE = Message(
    "The text is not Korean, so the grammar-matched baseline adds nothing to the word-matched one but its control "
    "for repeated tokens."
)
_SETTINGS_WITH_CHOICES = ("spans", "weighting", "baseline", "tagging", "loss", "order", "rules")
# The settings and their choices, listed so that the catalogue has them.
_SETTING_WORDS = (
    *(Message("spans"), Message("weighting"), Message("baseline"), Message("min_distance"), Message("least_effect")),
    *(Message("slice"), Message("loss"), Message("order"), Message("rules"), Message("ablated"), Message("text")),
    *(Message("against"), Message("silence"), Message("cut"), Message("layers"), Message("heads"), Message("norm")),
    *(Message("word"), Message("grammar"), Message("characters"), Message("tokens"), Message("cross_entropy")),
    *(Message("kl_divergence"), Message("disagreement"), Message("doubt")),
)


def to_json(value: object) -> Any:
    return plain(_converter(stored=False).unstructure(value))


def to_stored(value: object) -> Any:
    return plain(_converter(stored=True).unstructure(value))


def from_stored(stored: object, kind: type[T]) -> T:
    return _converter(stored=True).structure(stored, kind)


@cache
def _converter(stored: bool) -> Converter:
    converter = Converter(detailed_validation=False, unstruct_collection_overrides={Mapping: dict})
    for kind, dtype in ((Floats, float), (Bools, bool)):
        converter.register_structure_hook_func(
            lambda given, kind=kind: given == kind,  # type: ignore[misc]
            lambda value, _, dtype=dtype: np.array(value, dtype=dtype),  # type: ignore[misc]
        )
    converter.register_unstructure_hook(range, lambda value: [value[0], value[-1]])
    converter.register_structure_hook(range, lambda value, _: range(value[0], value[1] + 1))
    converter.register_structure_hook_factory(lambda kind: hasattr(kind, "upgrade"), _upgrading)
    # A class with a stored form of its own.
    converter.register_structure_hook_func(
        lambda kind: hasattr(kind, "from_stored"), lambda value, kind: kind.from_stored(value)
    )
    converter.register_unstructure_hook_func(lambda kind: hasattr(kind, "to_stored"), lambda value: value.to_stored())
    converter.register_structure_hook_func(
        lambda kind: isinstance(kind, UnionType) and all(map(is_dataclass, get_args(kind))),
        lambda value, union: converter.structure(value, _class_among(get_args(union), value)),
    )
    # By class, since the hooks for str would come before those above.
    converter.register_structure_hook(Message, lambda value, _: Message.from_stored(value))
    converter.register_unstructure_hook(Message, Message.to_stored if stored else str)
    return converter


def _upgrading(kind: Any, converter: Converter) -> Callable[[Any, Any], Any]:
    """For a class whose `upgrade` brings what an earlier release stored to today's fields."""
    structure = make_dict_structure_fn(kind, converter)
    return lambda stored, _: structure(kind.upgrade(stored), kind)


def _class_among(classes: tuple[Any, ...], stored: Mapping[str, Any]) -> Any:
    """cattrs would go by any one field, which may be one that `upgrade` has yet to add."""

    def misfit(kind: Any) -> tuple[int, int]:
        required = {field.name for field in fields(kind) if field.default is field.default_factory is MISSING}
        return len(stored.keys() - {field.name for field in fields(kind)}), len(required - stored.keys())

    return min(classes, key=misfit)


@cache
def installed_versions() -> dict[str, str]:
    libraries = {"torch": version("torch"), "transformers": version("transformers"), "Kiwi": version("kiwipiepy")}
    return {"kattn": __version__, **libraries}


def all_versions(records: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """For work that was done in parts, each under its own versions. Empty unless every part recorded them."""
    parts = list(records)
    return {
        name: "/".join(dict.fromkeys(number for part in parts for number in part[name].split("/")))
        for name in installed_versions()
        if all(name in part for part in parts)
    }


@dataclass(frozen=True)
class Provenance:
    """`revisions` are by model and `data_hashes` by corpus. What a stored result didn't record is empty.

    For a corpus of which only a part was taken, `selections` says which, and the hash is of that part.
    """

    versions: dict[str, str] = field(default_factory=dict)
    revisions: dict[str, str] = field(default_factory=dict)
    data_hashes: dict[str, str] = field(default_factory=dict)
    selections: dict[str, Message] = field(default_factory=dict)

    def columns(self) -> dict[str, str]:
        columns = {f"{name.lower()}_version": number for name, number in self.versions.items()}
        columns |= {"revision": " ".join(self.revisions.values()), "data_hash": " ".join(self.data_hashes.values())}
        columns["data_selection"] = "; ".join(self.selections.values())
        return {name: text for name, text in columns.items() if text}

    def fine_print(self) -> list[str]:
        """The versions in one line, and the hashes, shortened, in another."""
        hashes = [f"model {shortened(revision)}" for revision in self.revisions.values()]
        hashes += [f"data {shortened(data_hash)}" for data_hash in self.data_hashes.values()]
        versions = [f"{name} {number}" for name, number in self.versions.items()]
        return [", ".join(parts) for parts in (versions, hashes) if parts]


def shortened(revision: str) -> str:
    """An adapter's revision is its own and its base's, with + between."""
    return "+".join(part[:_SHORT] for part in revision.split("+"))


@dataclass(frozen=True)
class Origin:
    """What a result was made from. Every export carries it. `described` puts the `settings` that matter into words."""

    model: str
    data: str = ""
    sentences: int | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    described: Sequence[str] = ()
    provenance: Provenance = Provenance()

    def caption(self) -> str:
        subject = " · ".join(filter(None, [self.model, worded(self.data)]))
        if self.sentences is not None:
            values = {"model": self.model, "count": self.sentences, "data": self.data}
            subject = say("{model} on {count:,} sentence{count:/s} of {data}", **values)
        return " · ".join([subject, *map(worded, self.described)])

    def with_settings(self) -> str:
        """The caption of a table that leaves kattn, which has no subtitle to name its baseline and slice."""
        given = {key: str(value) for key, value in self.settings.items() if value not in ("", None)}
        named = (f"{say(key)} = {say(text) if key in _SETTINGS_WITH_CHOICES else text}" for key, text in given.items())
        return " · ".join([replace(self, described=()).caption(), *named])

    def columns(self) -> Json:
        counted = {} if self.sentences is None else {"sentences": self.sentences}
        settings = {key if key == "slice" else f"setting_{key}": value for key, value in self.settings.items()}
        return {"model": self.model, "data": str(self.data), **counted, **settings, **self.provenance.columns()}


@dataclass(frozen=True, kw_only=True)
class _WithProvenance:
    provenance: Provenance = Provenance()


class Result(_WithProvenance):
    """The base of every result. Each is a frozen dataclass whose fields are the keys of its command's JSON."""

    notes: tuple[Message, ...]

    def to_json(self) -> Json:
        converted: Json = to_json(self)
        return converted

    @final
    def origin(self) -> Origin:
        origin = replace(self.made_from(), provenance=self.provenance)
        if origin.settings.get("spans") == "gold" and SAMPLE_NOTE in getattr(self, "notes", ()):
            return replace(origin, settings={**origin.settings, "spans": "model-labelled"})
        return origin

    def made_from(self) -> Origin:
        """Its model, corpus and settings."""
        raise NotImplementedError

    def rows(self) -> Sequence[Json]:
        """Its main table, with numbers as numbers."""
        raise NotImplementedError


def flattered_note(count: int, total: int) -> Message:
    return warning(
        "Warning: {count:,} of these {total:,} sentences are in the model's own training data, so the figures "
        "flatter it. Use held-out sentences.",
        count=count,
        total=total,
    )


def share_trained_on(notes: Iterable[Message]) -> float:
    """Of a result's sentences, as its notes tell."""
    said = (note.values for note in notes if note.template == flattered_note(0, 0).template)
    return next((values["count"] / values["total"] for values in said), 0.0)


def about_model(name: str, note: Message) -> Message:
    """A note of a study that has two models, with the one that it is about."""
    return (warning if note.level == "warning" else Message)("{name}: {note}", name=name, note=note)
