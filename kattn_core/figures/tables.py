"""Tables as CSV that a spreadsheet opens safely, and as LaTeX."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from kattn_core.base.arrays import Json
from kattn_core.base.result import Origin
from kattn_core.base.wording import worded
from kattn_core.figures.blocks import Rows, Table

if TYPE_CHECKING:
    import pandas as pd

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": "$<$", ">": "$>$"}
_LATEX |= {"|": "$|$", "[": "{[}", "]": "{]}", "–": "--", "−": "$-$", "→": r"$\rightarrow$", "↔": r"$\leftrightarrow$"}
_LATEX |= {"★": r"$\star$", "●": r"$\bullet$", "×": r"$\times$", "·": r"$\cdot$", "▁": r"\_", "†": r"\dag{}", "\n": " "}
_LATEX |= {letter: f"\\{letter}" for letter in "&%$#_{}"}


def frame(rows: Rows, origin: Origin | None = None) -> "pd.DataFrame":
    """With numbers in place of their text, and with where they came from in the last columns."""
    import pandas as pd

    table = pd.json_normalize([_with_numbers(row) for row in rows], sep="_")
    columns = origin.columns() if origin else {}
    return table.assign(**{name: value for name, value in columns.items() if name not in table})


def csv_parts(tables: Iterable["pd.DataFrame"]) -> Iterator[bytes]:
    """With a byte-order mark, for Excel to keep Hangul; text that would be read as a formula gets a leading quote."""
    import pandas as pd

    for number, table in enumerate(tables):
        texts = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
        safe = table.assign(**{name: table[name].map(never_a_formula) for name in texts}).rename(
            columns=never_a_formula
        )
        text = safe.to_csv(index=False, header=number == 0, float_format="%.7g", lineterminator="\r\n")
        yield text.encode("utf-8" if number else "utf-8-sig")


def to_csv(table: "pd.DataFrame") -> bytes:
    return b"".join(csv_parts([table]))


def to_latex(table: Table, origin: Origin) -> str:
    rows, caption = table.rows, f"{table.name}: {origin.with_settings()}. {worded(table.about)}".strip()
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
    starts_formula = isinstance(value, str) and (
        value.lstrip().startswith(tuple("=+-@＝＋－＠")) or value[:1] in ("\t", "\r")
    )
    return f"'{value}" if starts_formula else value
