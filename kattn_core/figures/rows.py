"""Results as rows of readable text, for pages, reports and the terminal alike."""

from collections.abc import Iterable, Mapping, Sequence

from kattn_core.arrays import Head, Json
from kattn_core.figures.charts import layer_range
from kattn_core.figures.style import cell, number, with_interval
from kattn_core.text.metrics import METRICS
from kattn_core.wording import name_of, say

Rows = list[dict[str, object]]


def raw_rows(rows: Iterable[Mapping[str, object]]) -> Rows:
    """With numbers for text, since a spreadsheet reads head 8.10 as 8.1 and 17/20 as a date."""
    return [
        {
            name + ending: part
            for name, value in row.items()
            for ending, part in getattr(value, "parts", {"": value}).items()
        }
        for row in rows
    ]


def head_names(heads: Iterable[Head]) -> str:
    return ", ".join(f"{layer}.{head}" for layer, head in heads)


def top_head_rows(pattern: str, heads: Sequence[Json]) -> Rows:
    return [
        {
            say("column.pattern"): pattern,
            say("column.head"): cell(head_names([(row["layer"], row["head"])]), layer=row["layer"], head=row["head"]),
            say("measure.score"): number(row["score"]),
            say("column.excess"): with_interval(row["excess"], row["excess_low"], row["excess_high"]),
            say("column.word_excess"): with_interval(
                row["word_excess"], row["word_excess_low"], row["word_excess_high"]
            ),
            say("measure.kept"): number(row["kept"], digits=2),
            say("column.specific"): say(
                "word.too_little" if not row["enough"] else "word.yes" if row["entity_specific"] else "word.no"
            ),
        }
        for row in heads
    ]


def metric_rows(figures: Json) -> Rows:
    return [{say(f"metric.{name}"): number(figures[name]) for name in METRICS}]


def type_rows(figures: Json) -> Rows:
    return [
        {
            say("column.type"): kind if name_of("type", kind) == kind else f"{kind} ({name_of('type', kind)})",
            "F1": number(row["f1"]),
        }
        | {say(f"metric.{name}"): number(row[name]) for name in ("precision", "recall")}
        | {say("column.gold"): row["gold"], say("column.predicted"): row["predicted"]}
        for kind, row in figures["types"].items()
    ]


def set_rows(sets: Sequence[Json]) -> Rows:
    return [
        {
            say("column.pattern"): name_of("pattern", row["pattern"]),
            say("column.heads"): cell(head_names(row["heads"]), value=" ".join(f"L{a}H{b}" for a, b in row["heads"])),
            say("figure.loss_rise"): _interval(row["rise"]),
            say("column.over_random"): _interval(row["difference"]),
            say("column.beaten"): cell(f"{row.get('beaten', 0)}/{row['random_sets']}", value=row.get("beaten")),
            say("column.f1_change"): _interval(row.get("f1_change"), 3),
            say("column.verdict"): _verdict("sets", row),
        }
        for row in sets
    ]


def knockout_rows(knockouts: Sequence[Json]) -> Rows:
    return [
        {
            say("column.pattern"): name_of("pattern", row["pattern"]),
            say("column.layers"): layer_range(row["layers"]),
            say("column.over_control"): _interval(row["difference"]),
            say("column.removed"): cell(
                f"{number(row['removed'])} / {number(row['control_removed'])}",
                value=row["removed"],
                control=row["control_removed"],
            ),
            say("column.f1_change"): _interval(row["f1_change"], 3),
            say("column.verdict"): _verdict("knockout", row),
            say("column.types_hurt"): ", ".join(k for k, v in row["types"].items() if v["verdict"] == "more") or "–",
        }
        for row in knockouts
    ]


def _interval(estimate: Json | None, digits: int = 4) -> str:
    """With more digits for a tiny figure, so that a verdict never stands beside zeros."""
    if not estimate:
        return with_interval(None, None, None)
    while digits < 7 and 0 < abs(estimate["value"] or 0) < 10.0**-digits:
        digits += 1
    return with_interval(estimate["value"], estimate["low"], estimate["high"], digits)


def _verdict(kind: str, row: Json) -> str:
    return say(f"verdict.{kind}.{row['verdict']}" if row["enough"] else "word.too_little")
