"""Results as rows of readable text, for pages, reports and the terminal alike."""

from collections.abc import Iterable, Sequence

from kattn_core.arrays import Head, Json
from kattn_core.figures.charts import layer_range
from kattn_core.figures.style import number, with_interval
from kattn_core.wording import name_of, say

Rows = list[dict[str, object]]
METRICS = ("entity_f1", "char_f1", "precision", "recall", "accuracy")


def head_names(heads: Iterable[Head]) -> str:
    return ", ".join(f"{layer}.{head}" for layer, head in heads)


def top_head_rows(pattern: str, heads: Sequence[Json]) -> Rows:
    return [
        {
            say("column.pattern"): pattern,
            say("column.head"): head_names([(row["layer"], row["head"])]),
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
            say("column.heads"): head_names(row["heads"]),
            say("figure.loss_rise"): _interval(row["rise"]),
            say("column.over_random"): _interval(row["difference"]),
            say("column.beaten"): f"{row.get('beaten', 0)}/{row['random_sets']}",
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
            say("column.removed"): f"{number(row['removed'])} / {number(row['control_removed'])}",
            say("column.f1_change"): _interval(row["f1_change"], 3),
            say("column.verdict"): _verdict("knockout", row),
            say("column.types_hurt"): ", ".join(k for k, v in row["types"].items() if v["verdict"] == "more") or "–",
        }
        for row in knockouts
    ]


def _interval(estimate: Json | None, digits: int = 4) -> str:
    return with_interval(estimate["value"], estimate["low"], estimate["high"], digits) if estimate else "–"


def _verdict(kind: str, row: Json) -> str:
    return say(f"verdict.{kind}.{row['verdict']}" if row["enough"] else "word.too_little")
