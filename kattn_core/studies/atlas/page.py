"""A whole atlas as one HTML page, whose map leads to the cards. It needs no network and no script."""

from html import escape

from kattn_core.base.arrays import head_name
from kattn_core.base.wording import say, worded
from kattn_core.figures.blocks import Block, Html, Notes, Text
from kattn_core.figures.documents import report_page
from kattn_core.studies.atlas.cards import card_blocks
from kattn_core.studies.atlas.kinds import KINDS, Kind, kind_of
from kattn_core.studies.atlas.presenter import changed_jobs, glossary, overview
from kattn_core.studies.atlas.result import Atlas, HeadCard

_STYLE = """<style>.atlas{display:flex;flex-wrap:wrap;gap:2em;margin:1em 0}.atlas th{font-weight:400;font-size:.8rem}
.atlas td{padding:0}.atlas ul{list-style:none;padding:0;margin:0;line-height:2}
.sign{display:inline-block;width:2.2em;height:1.8em;line-height:1.8em;text-align:center;vertical-align:middle;
color:#000;text-decoration:none}a.sign:hover{outline:2px solid #000}h2{margin:1.5em 0 .4em}</style>"""


def atlas_page(atlas: Atlas) -> str:
    blocks: list[Block] = [Text(atlas.origin().with_settings(), "note"), Text(overview(atlas), "lead"), _map(atlas)]
    blocks.append(Notes([*glossary(), *atlas.notes]))
    if atlas.other:
        blocks += [Text(say("What fine-tuning changed"), "heading"), *changed_jobs(atlas)]
    for card in atlas.heads:
        blocks += [Html(f'<span id="{head_name(card.place)}"></span>'), *card_blocks(atlas, card.place)]
    return report_page(say("What each head does"), blocks, atlas.origin())


def _map(atlas: Atlas) -> Html:
    layers, heads = atlas.shape
    corner = escape(f"{say('Layer')} \\ {say('Head')}")
    rows = [f"<tr><th>{corner}</th>{''.join(f'<th>{head}</th>' for head in range(heads))}</tr>"]
    for layer in range(layers):
        cells = "".join(map(_cell, atlas.heads[layer * heads : (layer + 1) * heads]))
        rows.append(f"<tr><th>{layer}</th>{cells}</tr>")
    used = [KINDS[index] for index in sorted(set(map(kind_of, atlas.heads)))]
    legend = "".join(f"<li><span {_look(kind)}>{kind.sign}</span> {escape(worded(kind.words))}</li>" for kind in used)
    return Html(f'{_STYLE}<div class="atlas"><table>{"".join(rows)}</table><ul>{legend}</ul></div>')


def _cell(card: HeadCard) -> str:
    kind, name = KINDS[kind_of(card)], head_name(card.place)
    about = escape(f"{name}: {worded(card.description)}")
    return f'<td><a href="#{name}" title="{about}" aria-label="{about}" {_look(kind)}>{kind.sign}</a></td>'


def _look(kind: Kind) -> str:
    return f'class="sign" style="background:{kind.colour}"'
