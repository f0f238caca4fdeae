"""A page of its own around an SVG drawing, with buttons that save it."""

from html import escape
from pathlib import Path

from kattn_core.figures.style import FONT


class Page(str):
    """A whole HTML page that needs `height` pixels. Jupyter draws it in a frame."""

    height: int

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{escape(self)}" width="100%" height="{self.height}" style="border:0"></iframe>'


def framed(body: str, height: float, saved_caption: str = "") -> Page:
    """It takes on the theme of the page around it. What its buttons save is always on white."""
    style, script = (Path(__file__).with_suffix(ending).read_text(encoding="utf-8") for ending in (".css", ".js"))
    if saved_caption:
        body += f'<span hidden id="caption">{escape(saved_caption)}</span>'
        script += "const caption = () => document.getElementById('caption').textContent.split('\\n');"
    buttons = "".join(f"<button onclick=\"save('{kind}')\">{kind.upper()}</button>" for kind in ("svg", "png"))
    page = Page(
        f'<!doctype html><html><head><meta charset="utf-8"><style>body{{font-family:{FONT}}}{style}</style>'
        f"<script>{script}</script></head><body><nav>{buttons}</nav>{body}</body></html>"
    )
    page.height = round(height)
    return page
