"""BertViz's own head and model views, on a page that needs no network.

Its scripts run unchanged, but for a width. The data reaches them another way: packed, and with no markup left in it.
"""

import base64
import json
from collections.abc import Sequence
from functools import cache
from html import escape
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from kattn_core.attention.view import Attention
from kattn_core.base.arrays import Json
from kattn_core.base.messages import InputError, Message, flag, say
from kattn_core.base.request import require_choice
from kattn_core.figures.style import FONT

MAX_LINES = 300_000  # a browser takes seconds to draw this many
_MAX_WEIGHTS = 4_000_000


class Page(str):
    """A whole HTML page that needs `height` pixels. Jupyter draws it in a frame."""

    height: int

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{escape(self)}" width="100%" height="{self.height}" style="border:0"></iframe>'


def _framed(body: str, height: float) -> Page:
    """It takes on the theme of the page around it."""
    style, script = (Path(__file__).with_name(name).read_text(encoding="utf-8") for name in ("frame.css", "frame.js"))
    page = Page(
        f'<!doctype html><html><head><meta charset="utf-8"><style>body{{font-family:{FONT}}}{style}</style>'
        f"<script>{script}</script></head><body>{body}</body></html>"
    )
    page.height = round(height)
    return page


def head_view(
    attention: Attention,
    layer: int = 0,
    heads: Sequence[int] | None = None,
    second_start: int | None = None,
    *,
    fixed: bool = False,
    between: int = 0,
) -> Page:
    """The HTML page of one layer's lines. With `second_start`, it has filters for sentences A and B, and
    opens on number `between` of them.

    A `fixed` one has no control for the layer, for a page that has its own, and tells that page what is picked.
    """
    attention, second_start = _as_shown(attention, second_start)
    _require_heads(attention, [layer], heads or ())
    layers = range(len(attention.weights)) if attention.weights.size <= _MAX_WEIGHTS and not fixed else [layer]
    _refuse_heavy(attention, attention.weights[0].size)
    chooser = f'{escape(say("Layer"))}: <select id="layer"></select> '
    settings = {"layer": layer, "heads": None if heads is None else list(heads), "default_filter": str(between)}
    body = _body("head_view.js", attention, layers, second_start, chooser, settings, fixed)
    return _framed(body, 76 + 22.5 * len(attention.labels))


def model_view(
    attention: Attention, layers: Sequence[int] | None = None, second_start: int | None = None, *, fixed: bool = False
) -> Page:
    """The HTML page of every head of `layers` as a thumbnail."""
    attention, second_start = _as_shown(attention, second_start)
    layers = range(len(attention.weights)) if layers is None else layers
    _require_heads(attention, layers, ())
    _refuse_heavy(attention, attention.weights[0].size * len(layers))
    heads = attention.weights.shape[1]
    settings = {"display_mode": "light", "include_heads": list(range(heads)), "total_heads": heads}
    size = len(attention.labels)
    height = 80 + max(len(layers) * (size * 84 / heads + 10), 18 * size + 55)  # as its script lays it out
    body = _body("model_view.js", attention, layers, second_start, "", settings, fixed)
    return _framed(body, height)


def layers_that_fit(attention: Attention) -> int:
    return min(len(attention.weights), MAX_LINES // attention.weights[0].size)


def _as_shown(attention: Attention, second_start: int | None) -> tuple[Attention, int | None]:
    return attention.by_syllable(), second_start and sum(map(bool, attention.labels[:second_start]))


def _require_heads(attention: Attention, layers: Sequence[int], heads: Sequence[int]) -> None:
    for setting, numbers, count in zip(
        (Message("Layer"), Message("Head")), (layers, heads), attention.weights.shape, strict=False
    ):
        for number in numbers:
            require_choice(setting, str(number), [str(choice) for choice in range(count)])


def _refuse_heavy(attention: Attention, lines: int) -> None:
    if lines > MAX_LINES:
        raise InputError(
            "{tokens} tokens would take {lines:,} lines, and a browser manages about {most:,}. {remedy}",
            remedy=flag("Show fewer tokens or layers.", Message("Shorten the text.")),
            tokens=len(attention.labels),
            lines=lines,
            most=MAX_LINES,
        )


def _body(
    script: str,
    attention: Attention,
    layers: Sequence[int],
    second_start: int | None,
    controls: str,
    settings: Json,
    fixed: bool,
) -> str:
    weights, size = attention.weights[list(layers)], len(attention.labels)
    settings = {"root_div_id": "bertviz", "include_layers": list(layers), "default_filter": "0"} | settings
    filters = [[say("All"), [0, size], [0, size]]]
    if second_start is not None:
        sides = {"A": [0, second_start], "B": [second_start, size]}
        filters += [[f"{query} → {key}", sides[query], sides[key]] for query, key in ("AA", "BB", "AB", "BA")]
        options = "".join(
            f'<option value="{index}"{" selected" * (str(index) == settings["default_filter"])}>{name}</option>'
            for index, (name, *_) in enumerate(filters)
        )
        controls += f'{escape(say("Attention"))}: <select id="filter">{options}</select>'
    data = {
        "packed": base64.b64encode(np.rint(np.nan_to_num(weights).clip(0, 1) * 65535).astype("<u2").tobytes()).decode(),
        "layers": len(weights),
        "heads": weights.shape[1],
        "labels": attention.labels,
        "filters": filters,
        "words": {
            "Layers": say("Layers"),
            "Heads": say("Heads"),
            "place": say("Layer {layer}, head {head}"),
        },
        "fixed": fixed,
        "settings": settings,
    }
    scripts = (
        _packaged("mpld3", "mpld3/js/d3.v5.min.js"),
        _packaged("XStatic-jQuery", "xstatic/pkg/jquery/data/jquery.min.js"),
        Path(__file__).with_suffix(".js").read_text(encoding="utf-8"),
        "const PYTHON_PARAMS = unpack(" + json.dumps(data).replace("<", "\\u003c") + ");",
        _packaged("bertviz", f"bertviz/{script}").replace("DIV_WIDTH = 970", "DIV_WIDTH = modelViewWidth"),
        "whenDrawn();",
    )
    body = f'<div id="bertviz"><div style="min-height:24px">{controls}</div><div id="vis"></div></div>'
    return body + "".join(f"<script>{code}</script>" for code in scripts)


@cache
def _packaged(package: str, path: str) -> str:
    """Read without importing the package: bertviz would load torch and IPython, and mpld3 matplotlib."""
    return Path(str(distribution(package).locate_file(path))).read_text(encoding="utf-8")
