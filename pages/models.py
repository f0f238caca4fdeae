"""Which model am I using, how good is it, and how do I train or add one?"""

from kattn_core.base.messages import Message
from kattn_core.dashboard import shell, widgets
from kattn_core.dashboard.views import checkpoints, review, storage, tagging, training

SECTIONS = {
    "overview": (Message("Figures"), checkpoints.overview),
    "tag": (Message("Tag a file"), tagging.tag_a_file),
    "review": (Message("Review"), review.show),
    "test": (Message("Test and find errors"), tagging.test),
    "train": (Message("Train"), training.show),
    "add": (Message("Add a model"), checkpoints.add),
    "jobs": (Message("Jobs"), storage.jobs),
    "stored": (Message("Stored"), storage.stored_items),
}

with shell.page("models") as model:
    section = widgets.sections({key: name for key, (name, _) in SECTIONS.items()})
    SECTIONS[section][1](model)
