"""Showing results in Jupyter. The results themselves know nothing of that: IPython is told how to draw them."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from kattn_core.base.messages import say
from kattn_core.figures.bertviz import head_view
from kattn_core.figures.blocks import Block, Chart, Html, Notes, Text
from kattn_core.figures.markup import STYLE, flattened, html_of, marked
from kattn_core.library.answer import Answer, heatmap_figure
from kattn_core.studies.table import study_of
from kattn_core.text.sentence import Corpus


@cache
def register(shell: Any) -> None:
    presenters: dict[str, Callable[[Any], Iterable[Block]]] = {
        "library.answer.Answer": _answer,
        "scans.headmap.HeadMap": lambda heatmap: [Chart("heatmap", lambda: heatmap_figure(heatmap))],
        "attention.view.Attention": lambda attention: [Html(head_view(attention)._repr_html_())],
        "text.sentence.Corpus": _corpus,
    }
    for path, present in presenters.items():
        module, _, name = f"kattn_core.{path}".rpartition(".")
        shell.display_formatter.ipython_display_formatter.for_type_by_name(module, name, _displayer(present))


def _displayer(present: Callable[[Any], Iterable[Block]]) -> Callable[[Any], None]:
    def show(value: Any) -> None:
        from IPython.display import display

        for block in flattened(present(value)):
            if isinstance(block, Chart):
                display(block.draw())
            elif html := html_of(block):
                display({"text/html": STYLE + html}, raw=True)

    return show


def _answer(answer: Answer) -> Iterable[Block]:
    result = answer.result
    return [Text(result.origin().caption(), "note"), *study_of(result).present(result)]


def _corpus(corpus: Corpus) -> Iterable[Block]:
    yield Notes([f"{corpus.name} · {say('{count:,} sentence{count:/s}', count=len(corpus))}", *corpus.notes])
    yield from (marked(sentence.text, sentence.spans or (), small=True) for sentence in corpus.sentences[:3])
