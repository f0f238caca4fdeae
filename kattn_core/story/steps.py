"""A sentence as one model reads it, and the six steps on it: tokens, one head, patterns, position, needs, particle."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from kattn_core.base.arrays import Floats, Head, head_name, nan_mean, ranked_heads
from kattn_core.base.messages import say, worded
from kattn_core.figures.arcs import Arc, arcs_drawing
from kattn_core.figures.blocks import Block, Text
from kattn_core.figures.drawing import Drawing
from kattn_core.figures.markup import marked
from kattn_core.figures.style import GREY, RED
from kattn_core.figures.tables import number, percent
from kattn_core.loading.atlases import about_heads
from kattn_core.patterns.catalogue import title_of
from kattn_core.patterns.edges import Instance
from kattn_core.scoring.options import LEAST_KEPT_MASS
from kattn_core.scoring.scored import Scored, absence
from kattn_core.studies.edits.presenter import original, outcomes
from kattn_core.studies.edits.schema import AnswerEdits
from kattn_core.studies.explanation.plain_words import lead
from kattn_core.studies.explanation.presenter import word_shares
from kattn_core.studies.explanation.schema import Explanation
from kattn_core.studies.sentence import presenter
from kattn_core.studies.sentence.schema import Analysis, SentenceRequest
from kattn_core.text.sentence import Span
from kattn_core.text.tokens import Tokens, TokenSpan

if TYPE_CHECKING:
    from kattn_core.scoring.score import ForwardPass

EDITS = ("no_particle", "conflicting_particle")
_MOST_ARROWS, _LEAST_ARROW = 4, 0.03
_PLAIN_LOOK = 0.3  # of a token's attention
_NEIGHBOURS = 4  # links drawn beside the name's, to show that it is one of many


@dataclass(frozen=True)
class StoryStep:
    """A few plain sentences, and the picture beside them with its caption."""

    words: Sequence[str]
    picture: Sequence[Block] = ()


@dataclass(frozen=True)
class StorySentence:
    """The attention is [layer, head, query, key]. `tags` says whether the model does; `name` is the one followed.

    In `raw`, a syllable's first byte stands for all of them.
    """

    analysis: Analysis
    scored: Scored
    raw: Floats
    rescaled: Floats
    tags: bool
    name: TokenSpan | None

    @property
    def tokens(self) -> Tokens:
        return self.scored.layout.tokens

    def instances(self, pattern: str) -> list[int]:
        """Those of the name come first."""
        of_the_name = self.scored.indices(pattern, self.name.entity) if self.name else []
        return list(dict.fromkeys([*of_the_name, *self.scored.indices(pattern)]))

    def clearest_heads(self, instance: int) -> list[Head]:
        """By excess, or with no baseline by score. Heads that rest on the marks come last: theirs is a sliver."""
        excess, score, kept = (self.scored.values(measure)[instance] for measure in ("excess", "score", "kept"))
        return sorted(ranked_heads(excess) or ranked_heads(score), key=lambda head: kept[head] < LEAST_KEPT_MASS)


def read_sentence(forward: "ForwardPass", names: Sequence[Span] = ()) -> StorySentence:
    """A model that doesn't tag is given the `names`."""
    from kattn_core.studies.sentence.run import analysis_of, score

    model = forward.model
    request = SentenceRequest(text=forward.tokens.text, entities=None if model.tags else tuple(names))
    scored = score(forward, request)
    raw, rescaled = (forward.attention(weighting, "subword") for weighting in ("raw", "rescaled"))
    firsts, whole = np.flatnonzero(raw.labels), np.zeros_like(raw.weights)
    whole[..., firsts[:, None], firsts] = raw.by_syllable().weights
    analysis = analysis_of(model, request, [(0, scored)])
    return StorySentence(analysis, scored, whole, rescaled.weights, model.tags, _richest(scored))


def _richest(scored: Scored) -> TokenSpan | None:
    """The first of the names that have most to show: more of their word after them, and several tokens."""
    tokens = scored.layout.tokens
    inside_words = set(tokens.anchored) - tokens.word_starts
    return max(
        scored.layout.spans, key=lambda name: (name.last + 1 in inside_words, len(name.tokens) > 1), default=None
    )


def tokens(read: StorySentence) -> StoryStep:
    analysis = read.analysis
    sentence = marked(
        analysis.text, [entity.span for entity in analysis.entities], [read.name.entity] if read.name else []
    )
    legend = [Text(presenter.token_legend(analysis), "note")] if read.tags else []
    opening = say(
        "A model doesn't read words but tokens: pieces of words, from a fixed list. Here it cuts {words} "
        "word{words:/s} into {count} token{count:/s}.",
        words=len(read.tokens.text.split()),
        count=len(read.tokens),
    )
    return StoryStep([opening, _names_found(read)], [sentence, presenter.tokens(analysis), *legend])


def _names_found(read: StorySentence) -> str:
    count = len(read.analysis.entities)
    if not read.tags:
        return say("This model has no tagging head to find names with, so only the first example's are marked for it.")
    if not count:
        return say("It tags every token, and finds no name here. Type a sentence with one, or pick an example.")
    return say(
        "It tags every token, and so finds {count} name{count:/s}. Here a name is any stretch with a type: a person "
        "or a place, but also a date or a quantity.",
        count=count,
    )


def usual_look(read: StorySentence) -> tuple[Head, int]:
    """The head and the token to start with: of the heads that plainly look at another token, the best for the name."""
    queries = list(read.name.tokens if read.name else range(len(read.tokens)))
    at_others = (read.raw * (1 - np.eye(len(read.tokens))))[:, :, queries].max(axis=-1)
    strongest = at_others.max(axis=-1)
    binding = [head for index in read.instances("cohesion")[:1] for head in read.clearest_heads(index)]
    head = next((head for head in binding if strongest[head] >= _PLAIN_LOOK), ranked_heads(strongest)[0])
    return head, queries[int(at_others[head].argmax())]


def one_head(read: StorySentence, head: Head, query: int) -> StoryStep:
    row, labels = read.raw[*head, query], read.tokens.labels()
    top, *others = np.argsort(-row, kind="stable")[:_MOST_ARROWS].tolist()
    keys = [top, *(key for key in others if row[key] >= _LEAST_ARROW)]
    opening = say(
        "The model has {layers} layer{layers:/s} of {heads} head{heads:/s}. In each head, every token shares out its "
        "attention, 100% in all, and takes in something of the tokens that it looks at.",
        layers=read.raw.shape[0],
        heads=read.raw.shape[1],
    )
    at_marks, about = max(0.0, 1 - float(row.sum())), {"name": head_name(head), "query": labels[query]}
    if row[top] < _PLAIN_LOOK and at_marks > 0.5:
        look = say(
            "In head {name}, “{query}” rests: {share} of its attention goes to the marks.",
            share=percent(at_marks),
            **about,
        )
    else:
        look = say(
            "In head {name} (layer {layer}, head {head}), the token “{query}” looks most at {key}, with {share}.",
            layer=head[0],
            head=head[1],
            key=say("itself") if top == query else f"“{labels[top]}”",
            share=percent(float(row[top])),
            **about,
        )
    caption = say(
        "An arrow runs from the token that looks. Not drawn are the marks, the model's own tokens around the sentence, "
        "where a head rests. Here they get {share}.",
        share=percent(at_marks),
    )
    drawing = _drawing(read, [(query, key, percent(float(row[key])), RED) for key in keys])
    return StoryStep([opening, look], [drawing, Text(caption, "note"), about_heads(read.analysis.model, [head])])


def pattern(read: StorySentence, name: str) -> StoryStep:
    words = [
        say(
            "Shin and Jang (2025) describe three patterns around Korean names, in their paper “Interpretability for "
            "Korean Language Models: Evidence from Attention Visualization”."
        ),
        say(
            "In cohesion, a name's tokens look at its two ends. In alignment, the token after a name looks back at "
            "it. In dependency, distant names look at each other."
        ),
    ]
    indices, title = read.instances(name), title_of(name)
    if not indices or not (heads := read.clearest_heads(indices[0])):
        return StoryStep(words, [Text(f"{worded(title)}: {worded(absence(read.scored, name))}")])
    head = heads[0]
    instance, weights = read.scored.plan.instances[indices[0]][1], read.rescaled[head]
    arrows = [(query, key, number(weights[query, key], digits=2), RED) for query, key, _ in instance.edges]
    caption = say(
        "{pattern} is clearest here in head {head}, which scores {sum}. As in the paper, attention to the marks is "
        "left out, and the rest scaled to add up to 1.",
        pattern=title,
        head=head_name(head),
        sum=_worked(instance, weights),
    )
    return StoryStep(words, [_drawing(read, arrows), Text(caption, "note")])


def position(read: StorySentence) -> StoryStep:
    definition = say(
        "The baseline is what the same link scores elsewhere in the sentence, away from names. Only the excess, the "
        "score minus the baseline, could be about the name."
    )
    ranked = ranked_heads(nan_mean(np.diagonal(read.rescaled, -1, 2, 3), axis=-1))
    if not ranked:
        return StoryStep([definition], [Text(say("One token has no neighbour to look at. Type a longer sentence."))])
    head, scored = ranked[0], read.scored
    opening = say(
        "A high score may be mere position. Head {head} looks one token back more than any other head.",
        head=head_name(head),
    )
    compared = [index for index in read.instances("alignment") if not np.isnan(scored.values("excess")[index, *head])]
    if not compared:
        caption = say("This sentence has no name with a token after it and a baseline to compare that with.")
        return StoryStep([opening, definition], [_one_back(read, head, []), Text(caption, "note")])
    score, baseline, excess = (
        scored.values(measure)[compared[0], *head] for measure in ("score", "baseline", "excess")
    )
    caption = say(
        "The orange arrow is alignment, and scores {score}. Its baseline, from links like the grey ones, is "
        "{baseline}. That leaves an excess of {excess}.",
        score=number(score, digits=2),
        baseline=number(baseline, digits=2),
        excess=number(excess, True, 2),
    )
    links = [(query, key) for query, key, _ in scored.plan.instances[compared[0]][1].edges]
    return StoryStep([opening, definition], [_one_back(read, head, links), Text(caption, "note")])


def needs(explanation: Explanation) -> StoryStep:
    definition = say(
        "A strong look may bring little, and a faint one much. A link is one token's look at another. Cut them all, "
        "and the model loses its confidence in the tag; a link's share is the part that it brings back."
    )
    return StoryStep([definition, lead(explanation)], list(word_shares(explanation)))


def particle(edits: AnswerEdits) -> StoryStep:
    definition = say("A particle is the ending, such as 이 or 에서, that gives a Korean noun its role in the sentence.")
    terms = say(
        "The margin is how far the name's tag leads all others. A conflicting particle is one that suits another type."
    )
    return StoryStep([definition, terms], [original(edits), *outcomes(edits)])


def _one_back(read: StorySentence, head: Head, of_the_name: Sequence[tuple[int, int]]) -> Drawing:
    """The name's links, and the nearest of the same length that touch no name, nor the first token."""
    query, key = of_the_name[0] if of_the_name else (1, 0)
    free = read.scored.layout.outside - set(read.tokens.anchored[:1])
    others = [(token, token - query + key) for token in sorted(free) if token - query + key in free]
    nearest = sorted(others, key=lambda link: abs(link[0] - query))[:_NEIGHBOURS]
    colours = dict.fromkeys(nearest, GREY) | dict.fromkeys(of_the_name, RED)
    weights = read.rescaled[head]
    arrows = [(*link, number(weights[link], digits=2), colour) for link, colour in colours.items()]
    return _drawing(read, arrows, {RED: say("The name's links"), GREY: say("The same links elsewhere")})


def _drawing(
    read: StorySentence, arrows: Iterable[tuple[int, int, str, str]], meanings: dict[str, str] | None = None
) -> Drawing:
    """Each arrow is a query, a key, a label and a colour."""
    places = list(zip(read.tokens.starts, read.tokens.ends, strict=True))
    arcs = [Arc(places[query], places[key], label, colour) for query, key, label, colour in arrows]
    return arcs_drawing(read.scored.layout.sentence, arcs, meanings)


def _worked(instance: Instance, weights: Floats) -> str:
    """All of an instance's edges have one weight, which is 1 over a whole number."""
    values, divisor = [weights[query, key] for query, key, _ in instance.edges], round(1 / instance.edges[0][2])
    terms, total = " + ".join(number(value, digits=2) for value in values), number(sum(values) / divisor, digits=2)
    if len(values) == 1:
        return total
    return f"{terms} ≈ {total}" if divisor == 1 else f"({terms}) / {divisor} ≈ {total}"
