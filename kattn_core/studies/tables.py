"""Results as tables, and tables as CSV that a spreadsheet opens safely."""

import pandas as pd

from kattn_core.arrays import Json, grid_rows

_GRIDS = ("mean", "low", "high", "kept", "baseline", "excess", "excess_low", "excess_high", "band_low", "band_high")


def to_csv(table: pd.DataFrame) -> bytes:
    """With a byte-order mark, for Excel to keep Hangul; text that would be read as a formula gets a leading quote."""
    texts = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    safe = table.assign(**{name: table[name].map(_as_text) for name in texts}).rename(columns=_as_text)
    return str(safe.to_csv(index=False, float_format="%.7g", lineterminator="\r\n")).encode("utf-8-sig")


def grid_table(grids: Json, **constants: object) -> pd.DataFrame:
    """A row for each head, from [layer][head] grids. A grid that is None gives an empty column."""
    return pd.DataFrame([constants | row for row in grid_rows(grids)], columns=[*constants, "layer", "head", *grids])


def heatmap_table(summary: Json) -> pd.DataFrame:
    """Every cell of every pattern in `Scan.to_json()`."""
    origin = {key: summary[key] for key in ("model", "data", "sentences", "complete", "least_effect")}
    origin |= {f"setting_{key}": value for key, value in summary["settings"].items()}
    origin["slice"] = ", ".join(f"{field}: {value}" for field, value in summary["slice"].items())
    tables = [
        grid_table(
            {name: found[name] for name in (*_GRIDS, "stands_out", "entity_specific")},
            pattern=pattern,
            unsliced=", ".join(found["unsliced"]),
            count=found["count"],
            baseline_count=found["baseline_count"],
        ).assign(**origin)
        for pattern, found in summary["patterns"].items()
    ]
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


def comparison_rows(comparison: Json) -> list[Json]:
    """Every cell of both models, and of their difference if they have one."""
    rows = []
    for pattern, found in comparison["patterns"].items():
        for measure in ("score", "excess"):
            grids = [
                (name, {"value": grid}) for name, grid in zip(comparison["models"], found[measure]["maps"], strict=True)
            ]
            if difference := found[measure]["difference"]:
                grids.append(("difference", {key: difference[key] for key in ("value", "low", "high", "differs")}))
            rows += [
                {"pattern": pattern, "measure": measure, "model": name} | row
                for name, own in grids
                for row in grid_rows(own)
            ]
    return rows


def _as_text(value: object) -> object:
    starts_formula = isinstance(value, str) and (
        value.lstrip().startswith(tuple("=+-@＝＋－＠")) or value[:1] in ("\t", "\r")
    )
    return f"'{value}" if starts_formula else value
