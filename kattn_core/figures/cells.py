"""Numbers, heads and answers as text. A table's CSV still gets the numbers."""

from collections.abc import Iterable

from kattn_core.base.arrays import Head, head_name
from kattn_core.base.wording import Message, say, worded
from kattn_core.stats.bootstrap import Interval
from kattn_core.text.bio import OUTSIDE
from kattn_core.text.types import klue_name

_KINDS = {
    "PS": Message("a person"),
    "LC": Message("a place"),
    "OG": Message("an organisation"),
    "DT": Message("a date"),
    "TI": Message("a time"),
    "QT": Message("a quantity"),
    OUTSIDE: Message("no name"),
}


class Cell(str):
    """Text for a table, and the `parts` that stand for it in a CSV, by the ending of their column's name."""

    parts: dict[str, object]


def cell(text: str, **parts: object) -> Cell:
    made = Cell(text)
    made.parts = {"" if name == "value" else f" {name}": part for name, part in parts.items()}
    return made


def number(value: float | None, signed: bool = False, digits: int = 3) -> Cell:
    return _formatted(value, f"{'+' if signed else ''}.{digits}f")


def with_interval(
    value: float | None, low: float | None, high: float | None, digits: int = 3, signed: bool = True
) -> Cell:
    return _joined(value, low, high, f"{'+' if signed else ''}.{digits}f")


def interval(figure: Interval | None, digits: int = 3, signed: bool = True) -> Cell:
    """With more digits for a tiny figure, so that a verdict never stands beside zeros."""
    if figure is None:
        return with_interval(None, None, None)
    while digits < 7 and 0 < abs(figure.value or 0) < 10.0**-digits:
        digits += 1
    return with_interval(figure.value, figure.low, figure.high, digits, signed)


def percent(figure: Interval | float | None, signed: bool = False, digits: int = 0) -> Cell:
    spec = f"{'+' if signed else ''}.{digits}%"
    return (
        _joined(figure.value, figure.low, figure.high, spec)
        if isinstance(figure, Interval)
        else _formatted(figure, spec)
    )


def heads_cell(heads: Iterable[Head]) -> Cell:
    """A spreadsheet would read head 8.10 as 8.1."""
    heads = list(heads)
    return cell(", ".join(map(head_name, heads)) or "–", value=" ".join(f"L{layer}H{head}" for layer, head in heads))


def _formatted(value: float | None, spec: str) -> Cell:
    return cell("–" if value is None or value != value else format(value, spec.replace(".", "z.")), value=value)


def _joined(value: float | None, low: float | None, high: float | None, spec: str) -> Cell:
    middle, left, right = (_formatted(figure, spec) for figure in (value, low, high))
    return cell(middle if "–" in (middle, left) else f"{middle} [{left}, {right}]", value=value, low=low, high=high)


def answer_words(task: str, answer: str) -> str:
    """An answer as it stands in a sentence."""
    if task != "name" or answer.endswith(")"):
        return answer if task == "name" else f"“{answer.strip() or repr(answer)}”"
    kind = _KINDS.get(klue_name(answer))
    return worded(kind) if kind else say("a name of type {kind}", kind=answer)
