"""Which heads carry each pattern, is it real, and in which sentences?"""

from kattn_core.base.messages import Message
from kattn_core.base.result import INTERVALS_NOTE
from kattn_core.dashboard import address, blocks, shell, widgets
from kattn_core.dashboard.views import heatmaps, scans
from kattn_core.figures.blocks import Notes

SECTIONS = {
    "examples": Message("Sentences behind a cell"),
    "top": Message("Top heads"),
    "claims": Message("The paper's claims"),
    "placebo": Message("Placebo"),
    "paper": Message("Remake the paper"),
}

with shell.page("corpus") as model:
    if scan := scans.chosen_scan(model):
        if address.get("layer"):  # a link to a cell needs no section
            address.keep(section="examples")
        display = heatmaps.controls(scan)
        heatmaps.draw(display)
        if scan.complete:
            heatmaps.downloads(display)
        widgets.scroll_target("sections")
        section = widgets.optional_sections(SECTIONS)
        with shell.errors_shown():
            if section == "examples":
                heatmaps.examples(display, model)
            elif section == "top":
                heatmaps.top_heads(display)
            elif section == "claims":
                heatmaps.paper_claims(display)
            elif section == "paper":
                heatmaps.remade_paper(model)
            elif section == "placebo":
                heatmaps.placebo(display, model)
        display.canvas.draw([Notes([*scan.notes(), INTERVALS_NOTE])])
        blocks.methods_fold(lambda: display.scan.summary(display.view), "scan")
