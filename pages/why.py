"""Why did the model give this answer, and what would change it?"""

from kattn_core.base.messages import Message
from kattn_core.dashboard import shell, widgets
from kattn_core.dashboard.views import mistakes, why, why_corpus

SECTIONS = {
    "name": (Message("One answer"), why.show),
    "precedents": (Message("Where did it learn that?"), mistakes.show_precedents),
    "shares": (Message("Shares over a corpus"), why_corpus.shares),
    "edits": (Message("Edits over a corpus"), why_corpus.edits),
}

with shell.page("why") as model:
    offered = {key: name for key, (name, _) in SECTIONS.items() if key != "precedents" or model.load().tags}
    section = widgets.sections(offered)
    SECTIONS[section][1](model)
