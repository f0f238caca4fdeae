"""What a checkpoint's outputs stand for."""

import re
from collections.abc import Sequence
from typing import Any

from kattn_core.base.wording import Message, flag
from kattn_core.text.bio import OUTSIDE, parse_label
from kattn_core.text.types import UNNAMED


def set_labels(config: Any, labels: Sequence[str]) -> None:
    config.id2label = dict(enumerate(labels))
    config.label2id = {label: index for index, label in enumerate(labels)}


def tag_names(model: str, configured: Sequence[str]) -> tuple[tuple[str, ...], Message | None]:
    """The tag of each output, or none and the reason."""
    if not configured:
        return (), Message(
            "{model} has no trained tagging head. Choose a tagger, or give it labelled spans to score.", model=model
        )
    if all(re.fullmatch(r"(LABEL_)?\d+", label) for label in configured):
        advice = flag(
            "Give their order with --labels: klue-hub or klue-baseline, or the tags with commas between. "
            "`kattn labels --data FILE` shows which fits.",
            Message("Give their order on the Models page, under Add a model."),
        )
        return (), Message(
            "{model} has {count} labels with numbers for names. {advice}",
            model=model,
            count=len(configured),
            advice=advice,
        )
    if any(parse_label(label)[1] for label in configured):
        return tuple(configured), None
    if OUTSIDE in configured and len(configured) > 1:
        has_only_roles = set(configured) <= set("OBIESLU")
        template = f"{{}}-{UNNAMED}" if has_only_roles else "I-{}"  # else the IO scheme, with bare types
        return tuple(label if label == OUTSIDE else template.format(label) for label in configured), None
    return (), Message(
        "The labels of {model} ({labels}) are not entity tags. Choose a tagger with BIO labels.",
        model=model,
        labels=", ".join(configured[:5]),
    )
