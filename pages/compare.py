"""What did fine-tuning change, and do other models agree?"""

from kattn_core.base.messages import Message, say
from kattn_core.dashboard import shell, widgets
from kattn_core.dashboard.views import atlas, comparison

SCOPES = {
    "sentence": Message("One sentence"),
    "corpus": Message("A corpus"),
    "jobs": Message("What heads do"),
    "seeds": Message("Several seeds"),
}

with shell.page("compare") as model:
    with widgets.row():
        scope = widgets.switch(say("Compare on"), "on", SCOPES)
        named = {} if scope == "seeds" else comparison.second_and_tagger(model, with_tagger=scope != "jobs")
    if scope == "sentence":
        comparison.on_sentence(model, named)
    elif scope == "corpus":
        comparison.on_corpus(model, named)
    elif scope == "jobs":
        atlas.changes(model, str(named["other"]))
    else:
        comparison.over_seeds()
