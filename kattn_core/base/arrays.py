"""Array types, and the rule that a missing value (NaN) stays out of a mean and becomes null in JSON."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Json = dict[str, Any]
Head = tuple[int, int]


def ratio(numerator: Any, denominator: Any) -> Floats:
    """NaN where the denominator is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.asarray(denominator) != 0, np.divide(numerator, denominator), np.nan)


def nan_mean(values: Floats, axis: int = 0) -> Floats:
    return ratio(np.nansum(values, axis=axis, dtype=np.float64), (~np.isnan(values)).sum(axis=axis))


def finite(value: Any) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def plain(value: Any) -> Any:
    """`value` as JSON holds it: lists for arrays and tuples, None for NaN."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return np.where(np.isfinite(value), value.astype(object), np.array(None)).tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def head_name(head: Head) -> str:
    return f"{head[0]}.{head[1]}"


def leading_heads(shares: Floats, count: int) -> list[Head]:
    """The `count` heads with the largest shares, but none that is slight beside the first."""
    return [head for head in ranked_heads(shares)[:count] if shares[head] > max(0, 0.1 * shares.max())]


def ranked_heads(values: Floats) -> list[Head]:
    """The (layer, head) of each cell that has a value, highest first."""
    order = np.argsort(-values, axis=None, kind="stable")
    return [divmod(int(cell), values.shape[1]) for cell in order if not np.isnan(values.flat[cell])]


def grid_rows(grids: Json) -> list[Json]:
    """A row for each head, from [layer][head] grids by name. A grid that is None gives None."""
    shape = next((np.shape(grid) for grid in grids.values() if grid is not None), (0, 0))
    return [
        {"layer": layer, "head": head}
        | {name: None if grid is None else grid[layer][head] for name, grid in grids.items()}
        for layer, head in np.ndindex(shape)
    ]
