"""Results as tables, and tables as CSV that a spreadsheet opens safely."""

import numpy as np
import pandas as pd

from kattn_core.arrays import Json

_GRIDS = ("mean", "low", "high", "kept", "baseline", "excess", "excess_low", "excess_high", "band_low", "band_high")


def to_csv(table: pd.DataFrame) -> bytes:
    """With a byte-order mark, for Excel to keep Hangul; text that would be read as a formula gets a leading quote."""
    texts = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    safe = table.assign(**{name: table[name].map(_as_text) for name in texts}).rename(columns=_as_text)
    return str(safe.to_csv(index=False, float_format="%.7g", lineterminator="\r\n")).encode("utf-8-sig")


def grid_table(grids: Json, **constants: object) -> pd.DataFrame:
    """A row for each head, from [layer][head] grids. A grid that is None gives an empty column."""
    shape = next((np.shape(grid) for grid in grids.values() if grid is not None), (0, 0))
    rows = [
        {**constants, "layer": layer, "head": head}
        | {name: None if grid is None else grid[layer][head] for name, grid in grids.items()}
        for layer, head in np.ndindex(shape)
    ]
    return pd.DataFrame(rows, columns=[*constants, "layer", "head", *grids])


def heatmap_table(summary: Json) -> pd.DataFrame:
    """Every cell of every pattern in `Scan.to_json()`."""
    tables = [
        grid_table(
            {name: found[name] for name in (*_GRIDS, "stands_out", "entity_specific")},
            pattern=pattern,
            count=found["count"],
            baseline_count=found["baseline_count"],
            baseline_kind=summary["settings"]["baseline"],
        )
        for pattern, found in summary["patterns"].items()
    ]
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


def _as_text(value: object) -> object:
    starts_formula = isinstance(value, str) and (
        value.lstrip().startswith(tuple("=+-@＝＋－＠")) or value[:1] in ("\t", "\r")
    )
    return f"'{value}" if starts_formula else value
