"""Does the model need them?"""

from kattn_core.dashboard import shell, widgets
from kattn_core.dashboard.views import ablation, switchboard

SECTIONS = ("sentence", "importance", "sets", "knockout", "pruning")

with shell.page("heads") as model:
    section = widgets.sections(SECTIONS, "heads.section")
    if section == "sentence":
        switchboard.show(model)
    else:
        ablation.show(model, section)
