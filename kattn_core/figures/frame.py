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
    """On white in both themes, as BertViz draws black text and a saved figure should look as it did."""
    script = Path(__file__).with_name("frame.js").read_text(encoding="utf-8")
    if saved_caption:
        body += f'<span hidden id="caption">{escape(saved_caption)}</span>'
        script += "const caption = () => document.getElementById('caption').textContent.split('\\n');"
    buttons = "".join(f"<button onclick=\"save('{kind}')\">{kind.upper()}</button>" for kind in ("svg", "png"))
    page = Page(
        '<!doctype html><html><head><meta charset="utf-8"><style>'
        f"body{{margin:0;padding:6px 8px;background:#fff;color:#111;font-family:{FONT};border-radius:8px}}"
        "nav{position:fixed;top:4px;right:6px}body:has(>svg) nav{top:auto;bottom:4px}"
        "nav button{font-size:11px;margin-left:4px;border:1px solid #ccc;border-radius:4px;background:#fff;"
        f"cursor:pointer}}</style><script>{script}</script></head><body><nav>{buttons}</nav>{body}</body></html>"
    )
    page.height = round(height)
    return page
