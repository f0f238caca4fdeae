"""What did fine-tuning change, and do other models agree?"""

from kattn_core.dashboard import shell
from kattn_core.dashboard.views import comparison

with shell.page("compare") as model:
    other, tagger, scope = comparison.choose(model)
    study = comparison.on_sentence if scope == "sentence" else comparison.on_corpus
    if found := study(model, other, tagger):
        comparison.draw(found)
