"""What each step of the story is made of."""

from collections.abc import Sequence
from dataclasses import dataclass

from kattn_core.figures.blocks import Block


@dataclass(frozen=True)
class StoryStep:
    """A few plain sentences, and the picture beside them with its caption."""

    words: Sequence[str]
    picture: Sequence[Block] = ()
