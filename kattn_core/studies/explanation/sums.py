"""Which links play which role for a name, and which lie on a pattern."""

from collections.abc import Mapping, Sequence

import numpy as np

from kattn_core.base.arrays import Bools
from kattn_core.patterns.edges import Layout, Pattern
from kattn_core.studies.explanation.name import Name
from kattn_core.text.sentence import Sentence, Span


def layout_around(name: Name, spans: Sequence[Span], min_distance: int) -> tuple[Layout, int]:
    """The sentence with the name in place of whatever `spans` overlap it, and the name's number among its spans."""
    kept = sorted([name.span, *(span for span in spans if not span.overlaps(name.span))])
    sentence = Sentence(name.tokens.text, tuple(kept))
    return Layout(sentence, name.tokens, name.model.info.causal, min_distance), kept.index(name.span)


def role_masks(name: Name, layout: Layout) -> dict[str, Bools]:
    """[query, key] over the content tokens. Each cell has one role."""
    tokens = np.arange(len(name.tokens))
    own = np.isin(tokens, name.members)
    following = np.isin(tokens, [token for token in name.tokens.anchored if token > name.members[-1]][:1])
    other_name = np.isin(tokens, [token for span in layout.spans for token in span.tokens]) & ~own & ~following
    return {
        "within_name": np.outer(own, own),
        "name_to_next": np.outer(own, following),
        "name_to_other_name": np.outer(own, other_name),
        "name_to_context": np.outer(own, ~(own | following | other_name)),
        "to_name": np.outer(~own, own),
        "context_to_context": np.outer(~own, ~own),
    }


def pattern_masks(layout: Layout, entity: int, patterns: Mapping[str, Pattern]) -> dict[str, Bools]:
    """The same for the links of each pattern's instances that involve this name."""
    masks = {}
    for label, pattern in patterns.items():
        masks[label] = np.zeros((len(layout.tokens),) * 2, dtype=bool)
        for instance in pattern(layout):
            for query, key, _ in instance.edges if entity in instance.entities or not instance.entities else ():
                masks[label][query, key] = True
    return masks
