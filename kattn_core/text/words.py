"""Corpora that tag whole words, particles included (김도윤은), and widening a model's names to match them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from kattn_core.base.wording import Message
from kattn_core.text.particles import without_particle
from kattn_core.text.sentence import Corpus, Sentence, Span
from kattn_core.text.unicode import has_hangul

WHOLE_WORDS_NOTE = Message(
    "The labels cover whole words, particles included, so the model's names were widened to their words to compare."
)
# In text labelled to the character, over half the names end inside a word, and hardly one ends in a particle.
_LEAST_WHOLE, _LEAST_WITH_PARTICLE = 0.95, 0.05
_MOST_ANALYSED = 200


@dataclass(frozen=True)
class WordRule:
    """A word runs on for as long as it `continues` over each character, or until its corpus starts another."""

    continues: Callable[[str], bool]

    def widened(self, sentence: Sentence, span: Span) -> Span:
        text, given_starts = sentence.text, sentence.word_starts or ()
        start, end = span.start, span.end
        while start > 0 and start not in given_starts and self.continues(text[start - 1]):
            start -= 1
        while end < len(text) and end not in given_starts and self.continues(text[end]):
            end += 1
        return replace(span, start=start, end=end)

    def __call__(self, sentence: Sentence, spans: Iterable[Span]) -> tuple[Span, ...]:
        """A word has one tag, so the first name in it keeps it, and one of the same type joins that name."""
        kept: list[Span] = []
        for span in (self.widened(sentence, span) for span in spans):
            if not kept or kept[-1].end <= span.start:
                kept.append(span)
            elif kept[-1].type == span.type:
                kept[-1] = replace(kept[-1], end=span.end)
            elif rest := sentence.text[kept[-1].end : span.end].lstrip():
                kept.append(replace(span, start=span.end - len(rest)))
        return tuple(kept)


_RULES = (WordRule(lambda letter: not letter.isspace()), WordRule(str.isalnum))


def word_rule(corpus: Corpus) -> WordRule | None:
    """How the corpus cuts its words, at spaces or at punctuation too, if it tags them whole."""
    names = [(sentence, span) for sentence in corpus for span in sentence.spans or ()]
    whole = {rule: sum(rule.widened(sentence, span) == span for sentence, span in names) for rule in _RULES}
    rule = max(whole, key=whole.__getitem__)
    if not names or whole[rule] < _LEAST_WHOLE * len(names):
        return None
    tried = names[:: 1 + len(names) // _MOST_ANALYSED]
    with_particle = sum(without_particle(row.text, span) != span for row, span in tried if has_hangul(row.text))
    return rule if with_particle >= _LEAST_WITH_PARTICLE * len(tried) else None
