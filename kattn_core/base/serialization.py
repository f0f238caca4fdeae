"""Requests and results to JSON and back. Users get messages as English; what is stored keeps them as data."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, TypeVar, get_args

import numpy as np
from cattrs import Converter
from cattrs.gen import make_dict_structure_fn

from kattn_core.base.arrays import Bools, Floats, plain
from kattn_core.base.messages import Message

T = TypeVar("T")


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
