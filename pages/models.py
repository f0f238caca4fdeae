"""Which model am I using, how good is it, and how do I train or add one?"""

from kattn_core.dashboard import shell, widgets
from kattn_core.dashboard.views import checkpoints, errors, training

SECTIONS = {"overview": checkpoints.overview, "test": errors.show, "add": checkpoints.add, "train": training.show}

with shell.page("models") as model:
    section = widgets.sections(list(SECTIONS), "models.section", clears=("from", "data", "n"))
    SECTIONS[section](model)
