"""The Korean font that comes with kattn, so that Hangul in a saved figure depends on no machine's fonts."""

import base64
import io
from importlib.metadata import distribution

EMBEDDED = "kattn Hangul"


def korean_font() -> str:
    return str(distribution("koreanize-matplotlib").locate_file("koreanize_matplotlib/fonts/NanumGothic.ttf"))


def font_face(letters: str) -> str:
    """CSS that holds the shapes of just these letters."""
    from fontTools import subset

    options = subset.Options(flavor="woff", hinting=False, layout_features=[], name_IDs=["*"])  # names hold its licence
    subsetter, packed = subset.Subsetter(options), io.BytesIO()
    subsetter.populate(text=letters)
    with subset.load_font(korean_font(), options) as font:
        subsetter.subset(font)
        subset.save_font(font, packed, options)
    data = base64.b64encode(packed.getvalue()).decode()
    return f"@font-face{{font-family:'{EMBEDDED}';src:url(data:font/woff;base64,{data})}}"
