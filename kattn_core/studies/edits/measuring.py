"""Names' margins and tags, many at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress
from kattn_core.base.wording import Message
from kattn_core.model.model import Model
from kattn_core.studies.edits.splicing import Edited
from kattn_core.studies.explanation.name import Name
from kattn_core.tasks.names.predict import in_groups, predict, read_tags
from kattn_core.text.metrics import has_right_edges, has_right_type
from kattn_core.text.sentence import Span


@dataclass(frozen=True)
class Measured:
    name: Name
    margin: float
    spans: tuple[Span, ...]

    @property
    def right_type(self) -> bool:
        return has_right_type(self.name.span, self.spans)

    @property
    def right_edges(self) -> bool:
        return has_right_edges(self.name.span, self.spans)


def edited_name(model: Model, edited: Edited | Message) -> Name | Message:
    """With the tags of its type, or the reason why it has none."""
    if isinstance(edited, Message):
        return edited
    try:
        return Name.of(model, model.tokenizer(edited.text), edited.span)
    except InputError as error:
        return error.message


def measure(model: Model, names: Sequence[Name], progress: Progress) -> list[Measured]:
    """Names that share a sentence share its pass."""
    owners: dict[object, list[int]] = {}
    for index, name in enumerate(names):
        owners.setdefault(name.tokens, []).append(index)
    members, found = list(owners.values()), {}
    sentences = [names[own[0]].tokens for own in members]
    for group in in_groups(sentences, Message("trying the edits"), progress):
        tokens = [sentences[number] for number in group]
        outputs = predict(model, tokens)
        for number, output, tagged in zip(group, outputs, read_tags(model, tokens, outputs), strict=True):
            for index in members[number]:
                logits = torch.from_numpy(output[list(names[index].deciding), : model.label_count])
                found[index] = Measured(names[index], float(names[index].margin_of(logits)), tagged.spans)
    return [found[index] for index in range(len(names))]
