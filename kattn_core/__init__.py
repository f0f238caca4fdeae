"""kattn: how a Transformer reads Korean names. The names in `__all__` are the public API; see docs/library.md."""

import sys
from importlib import import_module
from typing import Any

from kattn_core.base.messages import explaining_torchvision

__version__ = "0.5.0"

# Loaded on first use, so that importing the package doesn't load torch.
_PUBLIC = {
    "base.messages": ("InputError",),
    "text.sentence": ("Corpus", "Sentence", "Span"),
    "corpora.options": ("ReadOptions",),
    "corpora.sources": ("read_corpus",),
    "loading.load": ("load_language_model", "load_model"),
    "patterns.edges": ("Instance", "Layout", "reverse"),
    "patterns.entities": ("link",),
    "scans.slices": ("Slice",),
    "studies.sentence.basics": ("fill_mask", "next_sentence", "pair_attention", "query_key"),
    "training.recipe": ("Recipe",),
    "figures.bertviz": ("head_view", "model_view"),
    "figures.static": ("save_figure",),
    "library.functions": (
        *("ablate", "analyze", "atlas", "attend", "compare", "edit", "evaluate", "explain", "export"),
        *("fit_characters", "head_figure", "intervene", "paper", "review", "scan", "tag", "train"),
    ),
    "library.answer": ("claims", "heatmap_figure", "open_scan", "replicate", "report"),
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
        import_module(f"{__name__}.library.notebook").register(shell)
    with explaining_torchvision():
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
