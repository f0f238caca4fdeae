"""What are the names in my files, where is the tagger wrong, and how do I mend it?"""

from kattn_core.base.messages import Message
from kattn_core.dashboard import shell, widgets
from kattn_core.dashboard.views import review, tagging, training

SECTIONS = {
    "tag": (Message("Tag a file"), tagging.tag_a_file),
    "review": (Message("Review"), review.show),
    "test": (Message("Test and find errors"), tagging.test),
    "train": (Message("Train"), training.show),
}

with shell.page("tag") as model:
    section = widgets.sections({key: name for key, (name, _) in SECTIONS.items()})
    SECTIONS[section][1](model)
