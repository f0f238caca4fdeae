"""Does the model need them?"""

from kattn_core.dashboard import shell, widgets
from kattn_core.dashboard.views import ablation, switchboard
from kattn_core.wording import say

SECTIONS = ("sentence", "importance", "sets", "knockout", "pruning")

with shell.page("heads") as model:
    section = widgets.switch(say("sentence.more"), "section", SECTIONS, "heads.section", label_visibility="collapsed")
    if section == "sentence":
        switchboard.show(model)
    else:
        ablation.show(model, section)
