"""Tables: their values as text, as CSV that a spreadsheet opens safely, and as LaTeX."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from kattn_core.base.arrays import Head, Json, head_name
from kattn_core.base.messages import Message, say, worded
from kattn_core.base.result import Origin
from kattn_core.corpora.notes import listed
from kattn_core.figures.blocks import Rows, Table
from kattn_core.stats.bootstrap import Interval
from kattn_core.store.outputs import write_output
from kattn_core.text.bio import OUTSIDE
from kattn_core.text.types import klue_name

if TYPE_CHECKING:
    import pandas as pd

_KINDS = {
    "PS": Message("a person"),
    "LC": Message("a place"),
    "OG": Message("an organisation"),
    "DT": Message("a date"),
    "TI": Message("a time"),
    "QT": Message("a quantity"),
    OUTSIDE: Message("no name"),
}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": "$<$", ">": "$>$"}
_LATEX |= {"|": "$|$", "[": "{[}", "]": "{]}", "–": "--", "−": "$-$", "→": r"$\rightarrow$", "↔": r"$\leftrightarrow$"}
_LATEX |= {"★": r"$\star$", "●": r"$\bullet$", "×": r"$\times$", "·": r"$\cdot$", "▁": r"\_", "†": r"\dag{}", "\n": " "}
_LATEX |= {letter: f"\\{letter}" for letter in "&%$#_{}"}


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
    if isinstance(figure, Interval):
        return _joined(figure.value, figure.low, figure.high, spec)
    return _formatted(figure, spec)


def head_cell(head: Head) -> Cell:
    return cell(head_name(head), layer=head[0], head=head[1])


def heads_cell(heads: Iterable[Head]) -> Cell:
    """A spreadsheet would read head 8.10 as 8.1."""
    heads = list(heads)
    return cell(", ".join(map(head_name, heads)) or "–", value=" ".join(f"L{layer}H{head}" for layer, head in heads))


def _formatted(value: float | None, spec: str) -> Cell:
    return cell("–" if value is None or value != value else format(value, spec.replace(".", "z.")), value=value)


def _joined(value: float | None, low: float | None, high: float | None, spec: str) -> Cell:
    middle, left, right = (_formatted(figure, spec) for figure in (value, low, high))
    return cell(middle if "–" in (middle, left) else f"{middle} [{left}, {right}]", value=value, low=low, high=high)


def answer_words(task: str, answer: str, edges_differ: bool = False) -> str:
    """An answer as it stands in a sentence. A name's is a type, or, if the `edges_differ`, the names found."""
    if task != "name":
        blank = say("a line break") if "\n" in answer else say("a space")
        return f"“{answer.strip()}”" if answer.strip() else blank
    if edges_differ:
        return answer
    kind = _KINDS.get(klue_name(answer))
    return worded(kind) if kind else say("a name of type {kind}", kind=answer)


def frame(rows: Rows, origin: Origin | None = None) -> "pd.DataFrame":
    """With numbers in place of their text, and with where they came from in the last columns."""
    import pandas as pd

    table = pd.json_normalize([_with_numbers(row) for row in rows], sep="_")
    columns = origin.columns() if origin else {}
    return table.assign(**{name: value for name, value in columns.items() if name not in table})


def csv_parts(tables: Iterable["pd.DataFrame"], guarded: Counter[str]) -> Iterator[bytes]:
    """With a byte-order mark, for Excel to keep Hangul. `guarded` counts by column the values given an apostrophe."""
    for number, table in enumerate(tables):
        texts = table.select_dtypes(exclude=["number", "bool"])
        guarded.update(name for name in texts for value in texts[name] if _is_formula(value))
        safe = table.assign(**texts.map(never_a_formula)).rename(columns=never_a_formula)
        text = safe.to_csv(index=False, header=number == 0, float_format="%.7g", lineterminator="\r\n")
        yield text.encode("utf-8" if number else "utf-8-sig")


def to_csv(table: "pd.DataFrame") -> bytes:
    """A download has no other place for the note on apostrophes, so it stands in the first row's last column."""
    guarded: Counter[str] = Counter()
    data = b"".join(csv_parts([table], guarded))
    if not guarded:
        return data
    note = [worded(apostrophe_note(guarded)), *[""] * (len(table) - 1)]
    return b"".join(csv_parts([table.assign(kattn_note=note)], Counter()))


def write_csv(path: str, tables: Iterable["pd.DataFrame"]) -> tuple[Message, ...]:
    """Returns the notes for the command's result."""
    guarded: Counter[str] = Counter()
    write_output(path, csv_parts(tables, guarded))
    return (apostrophe_note(guarded),) if guarded else ()


def apostrophe_note(guarded: Counter[str]) -> Message:
    return Message(
        "Put an apostrophe before {count:,} value{count:/s} in {columns}, which a spreadsheet would run as a formula.",
        count=guarded.total(),
        columns=listed(guarded),
    )


def to_latex(table: Table, origin: Origin) -> str:
    rows = table.rows
    caption = f"{table.name}: {origin.with_settings().removesuffix('.')}. {worded(table.about)}".strip()
    columns = max((list(row) for row in rows), key=len, default=[])
    lines = [_latex_row([*row.values(), *[""] * (len(columns) - len(row))]) for row in rows]
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}, and \usepackage{kotex} for Hangul.",
            *(f"% {name}: {' '.join(text.split())}" for name, text in origin.provenance.columns().items()),
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_escaped(caption)}}}",
            rf"\begin{{tabular}}{{{'l' * len(columns)}}}",
            r"\toprule",
            _latex_row(columns),
            r"\midrule",
            *lines,
            r"\bottomrule",
            r"\end{tabular}",
            "\\end{table}\n",
        ]
    )


def _latex_row(values: Iterable[object]) -> str:
    return " & ".join(_escaped(str(value)) for value in values) + r" \\"


def _escaped(text: str) -> str:
    # After a row's \\, a leading * would be read as part of that command.
    return re.sub(r"^\*", "{*}", "".join(_LATEX.get(letter, letter) for letter in text))


def _with_numbers(row: Mapping[str, object]) -> Json:
    return {
        name + ending: part
        for name, value in row.items()
        for ending, part in getattr(value, "parts", {"": value}).items()
    }


def never_a_formula(value: object) -> object:
    return f"'{value}" if _is_formula(value) else value


def _is_formula(value: object) -> bool:
    return isinstance(value, str) and (value.lstrip().startswith(tuple("=+-@＝＋－＠")) or value[:1] in ("\t", "\r"))
