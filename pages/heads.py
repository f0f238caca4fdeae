"""Does the model need them?"""

from kattn_core.base.wording import Message
from kattn_core.dashboard import shell, widgets
from kattn_core.dashboard.views import ablation, switchboard

SECTIONS = {
    "sentence": Message("One sentence"),
    "knockout": Message("Knockout"),
    "sets": Message("Top heads against chance"),
    "importance": Message("Importance"),
}

with shell.page("heads") as model:
    section = widgets.sections(SECTIONS)
    if section == "sentence":
        switchboard.show(model)
    else:
        ablation.show(model, section)
