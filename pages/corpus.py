"""Which heads carry each pattern, is it real, and in which sentences?"""

from kattn_core.dashboard import shell, widgets
from kattn_core.dashboard.views import evidence, heatmaps, scans
from kattn_core.wording import say

SECTIONS = {"examples": evidence.examples, "top": evidence.top_heads, "claims": evidence.paper_claims}

with shell.page("corpus") as model:
    if opened := scans.chosen(model):
        display = heatmaps.controls(opened.scan)
        heatmaps.draw(display)
        if opened.scan.complete:
            evidence.downloads(display, opened.id)
        section = widgets.sections(list(SECTIONS), "corpus.section")
        with shell.errors_shown():
            SECTIONS[section](display)
        widgets.notes(
            [*(note for note in opened.scan.notes() if not note.startswith("Warning")), say("scan.intervals")]
        )
