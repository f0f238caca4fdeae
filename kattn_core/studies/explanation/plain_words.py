"""An explanation in a few plain sentences."""

from collections import defaultdict
from collections.abc import Iterator
from string import punctuation

from kattn_core.base.arrays import leading_heads
from kattn_core.base.messages import Message, in_prose, say
from kattn_core.figures.tables import answer_words, heads_cell, number, percent
from kattn_core.studies.explanation.schema import Explanation, SummedShares, TextShare
from kattn_core.studies.explanation.sources import on_sources
from kattn_core.text.bio import OUTSIDE

TOP_HEADS = 5
_LEAST_SHARE, _LEAST_EFFECT = 0.05, 0.2  # in logits, for a word and for a particle
_LEAST_PART, _LARGE_PART = 0.1, 0.25  # of the words' shares
_MATCHING_WORDS = (
    Message("In the query, that rests most on {words}."),
    Message("The passage matches most by {words}."),
    Message("The other matches most by {words}."),
)


def lead(result: Explanation) -> str:
    if result.first:
        return " ".join(_on_a_match(result))
    if result.task == "reply":
        return " ".join([*_on_the_rival(result), *on_sources(result)])
    return " ".join([*(_on_a_name(result) if result.entity else _on_an_answer(result)), *_on_words(result)])


def corpus_lead(sums: SummedShares) -> str:
    if not (top := leading_heads(sums.heads, TOP_HEADS)):
        return say("The links add nothing to these answers, so no head carries them.")
    share = percent(sum(sums.heads[head] for head in top))
    values = {"count": sums.names, "heads": heads_cell(top), "many": len(top), "share": share}
    if sums.on_patterns is None:
        return say(
            "{count:,} answer{count: rests/s rest} most on head{many:/s} {heads}, with {share} of what the links add.",
            **values,
        )
    return say(
        "The tags of {count:,} name{count:/s} rest most on head{many:/s} {heads}, with {share} of what the links "
        "add. The patterns' links carry {on_patterns}, with {attention} of the attention.",
        on_patterns=percent(sums.on_patterns.value),
        attention=percent(sums.on_patterns.attention, digits=1),
        **values,
    )


def _sureness(result: Explanation) -> str:
    assert result.confidence is not None
    if not 0.001 <= result.confidence <= 0.999:
        return say("over 99.9%") if result.confidence > 0.5 else say("under 0.1%")
    return percent(result.confidence, digits=0 if 0.01 < result.confidence < 0.99 else 1)


def _on_a_name(result: Explanation) -> Iterator[str]:
    assert result.entity is not None
    name, kind = result.entity.text, answer_words("name", result.entity.type)
    if result.given:
        yield say(
            "“{name}” is {kind}, and the model is {sureness} sure.", name=name, kind=kind, sureness=_sureness(result)
        )
    else:
        instead = answer_words("name", result.model_answer, result.edges_differ)
        yield say(
            "The model doesn't take “{name}” for {kind}. It finds {instead} there.",
            name=name,
            kind=kind,
            instead=instead,
        )
    if result.edge_moved:
        yield say(
            "Each token's tag agrees with you. It is the character head that changes the span, to which it gives "
            "{sureness}. What follows explains the tokens' tags.",
            sureness=_sureness(result),
        )
    elif result.differs_at and result.edges_differ:
        yield say("The two differ at {tokens}.", tokens=", ".join(f"“{token}”" for token in result.differs_at))
    yield from _on_the_rival(result)
    if result.alone is None or result.entity.type == OUTSIDE:
        return
    alone = answer_words("name", result.alone, result.alone_edges_differ)
    if result.given and result.alone == result.answer and result.particle:
        yield say("The name and its particle are enough: with no context, it is still one.")
    elif result.given and result.alone == result.answer:
        yield say("The name is enough: with no context, it is still one.")
    elif result.given:
        yield say("It needs its context: with none, the model finds {instead}.", instead=alone)
    elif result.alone == result.answer:
        yield say("The context decides that: with none, the model would agree.")
    elif result.alone == result.model_answer:
        yield say("The word itself is the reason: with no context, the model finds the same.")
    else:
        yield say("With no context it doesn't agree either, and finds {instead}.", instead=alone)


def _on_an_answer(result: Explanation) -> Iterator[str]:
    answer, models = answer_words(result.task, result.answer), answer_words(result.task, result.model_answer)
    values = {"answer": answer, "sureness": _sureness(result)}
    if result.score is not None:
        yield say("The model's score for {answer} is {score}.", answer=answer, score=number(result.score, True, 2))
    elif result.runner_up and result.given:
        yield say("The model finds no answer in the passage, and is {sureness} sure.", sureness=_sureness(result))
        yield say("Its runner-up is {answer}.", answer=answer_words(result.task, result.runner_up))
    elif result.runner_up:
        yield say("The model finds no answer in the passage, and gives {answer} {sureness}.", **values)
    elif not result.given:
        yield say("The model answers {instead}, and gives {answer} {sureness}.", instead=models, **values)
    elif result.task == "mask":
        yield say("The model fills the gap with {answer}, and is {sureness} sure.", **values)
    elif result.task == "next":
        yield say("The model goes on with {answer}, and is {sureness} sure.", **values)
    else:
        yield say("The model answers {answer}, and is {sureness} sure.", **values)
    yield from _on_the_rival(result)


def _on_a_match(result: Explanation) -> Iterator[str]:
    assert result.score is not None
    figures = {"own": number(result.score, digits=3), "other": number(result.score - result.margin, digits=3)}
    if result.other is None:
        yield say("The query and the passage have a similarity of {own}.", own=figures["own"])
    elif result.sign > 0:
        yield say("The passage ranks above the other, with a similarity of {own} to {other}.", **figures)
    else:
        yield say("The passage doesn't rank above the other: its similarity is {own} to {other}.", **figures)
    least = _LARGE_PART * max(abs(word.share) for part in result.parts for word in part.words)
    for part, sentence in zip(result.parts, _MATCHING_WORDS, strict=False):
        sign = -1 if part is result.other else result.sign if part is result.first else 1
        ranked = sorted(part.words, key=lambda word: -sign * word.share)[:2]
        if top := [_called(part, word) for word in ranked if sign * word.share > least]:
            yield say(sentence.template, words=in_prose(top))


def _on_the_rival(result: Explanation) -> Iterator[str]:
    if result.against:
        answer, rival = answer_words(result.task, result.answer), answer_words(result.task, result.against)
        winner, loser = (answer, rival) if result.sign > 0 else (rival, answer)
        yield say("It prefers {first} to {second}.", first=winner, second=loser)


def _on_words(result: Explanation) -> Iterator[str]:
    shares: dict[str, float] = defaultdict(float)
    for piece in result.pieces():
        if not (result.task == "mask" and result.is_asked(piece)):
            shares[_called(result, piece)] += result.sign * piece.share
    largest, whole = max(map(abs, shares.values()), default=0), sum(map(abs, shares.values()))
    if largest < _LEAST_SHARE:
        yield say("No word's share is large enough to matter: the tokens give this answer on their own.")
        return
    least, ranked = max(_LEAST_SHARE, _LEAST_PART * largest), sorted(shares, key=lambda word: -shares[word])
    particle = say("the particle {particle}", particle=result.particle)
    if top := [word for word in ranked[: 2 if result.entity else 3] if shares[word] >= least]:
        # Shares are of the links alone, and leave out what the name's tokens say on their own.
        if result.alone == result.model_answer and top[0] not in (say("the name itself"), particle):
            yield say("Looking at {words} only makes the model surer.", words=in_prose(top))
        else:
            yield say("The answer rests most on {words}.", words=in_prose(top))
    effect = shares.get(particle, result.fused_particle_effect)
    if effect is not None and particle not in top and result.given and result.sign > 0:
        yield _on_the_particle(result.particle, effect, whole)
    if -shares[ranked[-1]] >= _LEAST_PART * whole + _LEAST_SHARE and ranked[-1] != particle:
        yield say("Looking at {word} pulls the other way.", word=ranked[-1])


def _called(result: Explanation, piece: TextShare) -> str:
    if result.entity and result.is_asked(piece):
        return say("the name itself")
    if result.entity and result.particle and piece.start == result.entity.end:
        return say("the particle {particle}", particle=result.particle)
    return f"“{piece.text.strip(punctuation) or piece.text}”"


def _on_the_particle(particle: str, effect: float, whole: float) -> str:
    if abs(effect) < _LEAST_EFFECT:
        return say("The particle {particle} makes little difference.", particle=particle)
    if effect < 0:
        return say("The particle {particle} speaks against it.", particle=particle)
    if effect < _LARGE_PART * whole:
        return say("The particle {particle} helps a little.", particle=particle)
    return say("The particle {particle} helps a lot.", particle=particle)
