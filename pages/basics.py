"""How does a Transformer read a Korean name, and how does BERT work?"""

from kattn_core.base.messages import Message
from kattn_core.dashboard import shell, widgets
from kattn_core.dashboard.views import basics, story

SECTIONS = {
    "story": Message("Reading a name"),
    "pair": Message("A sentence pair"),
    "mask": Message("Masking a word"),
    "query": Message("Queries and keys"),
}
MECHANICS = {"pair": basics.pair, "mask": basics.mask, "query": basics.queries_and_keys}

with shell.page("basics") as model:
    with widgets.row():
        section = widgets.sections(SECTIONS)
        base = basics.base_model(model) if section in MECHANICS else None
    if base:
        MECHANICS[section](model.load(base))
    else:
        story.show(model)
