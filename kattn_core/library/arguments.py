"""Refusing a wrong argument to one of the library's functions, as clearly as the command refuses a wrong flag."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from kattn_core.base.errors import InputError
from kattn_core.base.request import Request

Function = TypeVar("Function", bound=Callable[..., Any])
# By the name of a class, since a model's can't be imported without torch.
_MAKERS = {"Model": "load_model", "Corpus": "read_corpus", "ScanAnswer": "scan", "HeadMap": "scan(...).heatmap"}


def with_settings(request: type[Request] | None = None, *not_offered: str) -> Callable[[Function], Function]:
    """Spells out a function's `**settings` in its signature, for `help` and for editors, and checks its arguments."""

    def decorate(function: Function) -> Function:
        signature = _spelt_out(inspect.signature(function), request, not_offered)

        @wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            for name in keywords.keys() - signature.parameters.keys():
                raise InputError(
                    "{function} has no setting {name!r}. Choose from: {choices}.",
                    function=function.__name__,
                    name=name,
                    choices=", ".join(signature.parameters),
                )
            for name, value in signature.bind(*arguments, **keywords).arguments.items():
                _require_kind(signature.parameters[name], value)
            return function(*arguments, **keywords)

        checked.__signature__ = signature  # type: ignore[attr-defined]
        return checked  # type: ignore[return-value]

    return decorate


def require_kind(name: str, value: object, kind: str) -> None:
    if kind not in (base.__name__ for base in type(value).__mro__):
        raise InputError(
            "The argument {name} can't be {value}. Give what kattn.{maker} returns.",
            name=name,
            value=repr(value)[:60],
            maker=_MAKERS[kind],
        )


def _require_kind(parameter: inspect.Parameter, value: object) -> None:
    kind = getattr(parameter.annotation, "__name__", str(parameter.annotation)).removesuffix(" | None")
    if kind in _MAKERS and value is not parameter.default:
        require_kind(parameter.name, value, kind)


def _spelt_out(
    signature: inspect.Signature, request: type[Request] | None, not_offered: tuple[str, ...]
) -> inspect.Signature:
    if request is None:
        return signature
    written = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
    names = [name for name in request.options() if name not in (*signature.parameters, *not_offered)]
    settings = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=request.default(name)) for name in names
    ]
    return signature.replace(parameters=[*written, *settings])
