"""What does each head do, and does the model need it?"""

from kattn_core.base.messages import Message
from kattn_core.dashboard import address, shell, widgets
from kattn_core.dashboard.views import atlas, switchboard

SECTIONS = {
    "atlas": Message("The atlas"),
    "sentence": Message("One sentence"),
    "knockout": Message("Knockout"),
    "sets": Message("Top heads against chance"),
    "importance": Message("Importance"),
}

with shell.page("heads") as model:
    if address.matching("off", "cut"):  # a link to heads that are switched off needs no section
        address.keep(section="sentence")
    section = widgets.sections(SECTIONS)
    if section == "atlas":
        atlas.show(model)
    elif section == "sentence":
        switchboard.on_sentence(model)
    else:
        switchboard.on_corpus(model, section, SECTIONS[section])
