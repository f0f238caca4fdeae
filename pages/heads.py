"""Does the model need them?"""

from kattn_core.base.wording import Message
from kattn_core.dashboard import address, shell, widgets
from kattn_core.dashboard.views import ablation, switchboard

SECTIONS = {
    "sentence": Message("One sentence"),
    "knockout": Message("Knockout"),
    "sets": Message("Top heads against chance"),
    "importance": Message("Importance"),
}
FOLDED_AWAY = {"pruning": Message("Pruning")}  # under Importance, but it keeps its own address

with shell.page("heads") as model:
    section = widgets.sections(SECTIONS | FOLDED_AWAY if address.get("section") in FOLDED_AWAY else SECTIONS)
    if section == "sentence":
        switchboard.show(model)
    else:
        ablation.show(model, section)
