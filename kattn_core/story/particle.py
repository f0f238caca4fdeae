"""The story's end: what the particle after a name does for its tag, and the conclusion in five sentences."""

from dataclasses import dataclass

from kattn_core.base.messages import say
from kattn_core.figures.blocks import Text
from kattn_core.figures.tables import percent
from kattn_core.story import needing
from kattn_core.story.looking import StorySentence, StoryStep
from kattn_core.story.needing import LEAST_TOTAL
from kattn_core.studies.edits import presenter
from kattn_core.studies.edits.schema import AnswerEdits, CorpusEdits
from kattn_core.studies.explanation.schema import Explanation
from kattn_core.text.morphemes import particle_end
from kattn_core.text.sentence import Entity

EDITS = ("no_particle", "conflicting_particle")
_LEAST_EFFECT = 0.2  # in logits, as on the Why page
_MOST_NAMES = 0.5


@dataclass(frozen=True)
class StudiedName:
    """One name, explained, and tried under `EDITS`."""

    explanation: Explanation
    edits: AnswerEdits

    @property
    def name(self) -> Entity:
        """Without its particle, even where a model that tags whole tokens takes that in."""
        assert self.edits.entity is not None
        return self.edits.entity


def particle(read: StorySentence, studied: StudiedName | None) -> StoryStep:
    words = [
        say("A particle is the ending, such as 이 or 에서, that gives a Korean noun its role in the sentence."),
        verdict(read, studied),
    ]
    if studied is None or "no_particle" not in studied.edits.edits:
        return StoryStep(words)
    caption = say(
        "The margin is how far the name's tag leads all others. A conflicting particle is one that suits another type."
    )
    picture = [presenter.original(studied.edits), *presenter.outcomes(studied.edits), Text(caption, "note")]
    return StoryStep([*words, *_direction(studied)], picture)


def verdict(read: StorySentence, studied: StudiedName | None) -> str:
    """One sentence, which holds for this name only."""
    if not read.tags:
        return say("This model gives no tags, so there is none for a particle to change.")
    if studied is None:
        return say("With no name in this sentence, there is no particle to try.")
    explanation, effect = studied.explanation, _effect(studied)
    if explanation.total < LEAST_TOTAL:
        return f"{effect}."
    share = percent(explanation.roles["within_name"] / explanation.total)
    return say("{effect}; links within the name bring {share} of its tag.", effect=effect, share=share)


def over_names(edits: CorpusEdits | None) -> str | None:
    """One sentence on the sample's names, if both `EDITS` were tried on enough of them."""
    effects = [edits.edits[edit] for edit in EDITS if edits and edit in edits.edits and edits.edits[edit].enough]
    if len(effects) < len(EDITS):
        return None
    changes = [change for effect in effects for change in (effect.type_change, effect.edge_change) if change]
    clear_falls = [-(change.value or 0) for change in changes if (change.high or 0) < 0]
    if not clear_falls:
        role = say("the particle is not clearly needed")
    elif max(clear_falls) > _MOST_NAMES:
        role = say("the particle decides most names")
    else:
        role = say("the particle is a hint, which decides a minority of names")
    deleted, swapped = (_in_a_hundred(effect.type_change.value or 0) for effect in effects)
    return say(
        "Over the sample, {role}: of 100 names, {deleted} get the right type without it, and "
        "{swapped} with a conflicting one.",
        role=role,
        deleted=deleted,
        swapped=swapped,
    )


def _in_a_hundred(change: float) -> str:
    names = round(100 * change)
    return say("{gained} more", gained=names) if names > 0 else say("{lost} fewer", lost=-names)


def _effect(studied: StudiedName) -> str:
    text, name, end = studied.edits.text, studied.name.text, studied.name.end
    deleted, swapped = map(studied.edits.edits.get, EDITS)
    if deleted is None:
        return say("No particle follows “{name}”, so there is none to try", name=name)
    about = {"name": name, "particle": text[end : particle_end(text, end)]}
    if not deleted.right_type:
        return say("For “{name}”, the particle {particle} decides: without it, the name loses its type", **about)
    if not deleted.right_edges:
        return say("For “{name}”, the particle {particle} marks its end: without it, only the type stays", **about)
    if swapped and not swapped.right_type:
        return say("For “{name}”, the particle {particle} can go, but a conflicting one changes the type", **about)
    if any(tried.margin_change <= -_LEAST_EFFECT for tried in studied.edits.edits.values()):
        return say(
            "For “{name}”, the particle {particle} is only a hint: it changes how sure the tag is, not the tag", **about
        )
    return say("For “{name}”, the particle {particle} is not needed: without it, the tag holds as well", **about)


def _direction(studied: StudiedName) -> list[str]:
    """Nothing where the particle is in the name's last token, as no link then joins the two."""
    explanation, end = studied.explanation, studied.name.end
    is_apart = any(token.start == end < token.end for token in explanation.tokens)
    if explanation.total < LEAST_TOTAL or not is_apart or explanation.entity != studied.name:
        return []
    forward, back = explanation.roles["name_to_next"], explanation.patterns["alignment"]
    return [
        say(
            "The name's look at the particle brings {forward}, and the particle's look back, which is the paper's "
            "alignment, {back}.",
            forward=percent(forward / explanation.total),
            back=percent(back / explanation.total),
        )
    ]


def conclusion(
    read: StorySentence,
    evidence: needing.Evidence | None,
    needed: needing.ByLayer | None,
    studied: StudiedName | None,
    edits: CorpusEdits | None = None,
) -> list[str]:
    return [
        _on_tokens(read),
        *_on_patterns(evidence),
        needing.verdict(read, needing.looks(read, evidence), needed),
        over_names(edits) or verdict(read, studied),
    ]


def _on_tokens(read: StorySentence) -> str:
    counts = {"words": len(read.tokens.text.split()), "count": len(read.tokens)}
    if read.tags:
        return say(
            "It reads tokens, here {count} for {words} word{words:/s}, and finds names by giving each token a tag.",
            **counts,
        )
    return say("It reads tokens, here {count} for {words} word{words:/s}, and has no head to tag them with.", **counts)


def _on_patterns(evidence: needing.Evidence | None) -> list[str]:
    if evidence is None:
        return [
            say("Whether heads look within names beyond position can't be told until the sample is scanned."),
            say("Nor can whether the token after a name looks back at it, or distant names at each other."),
        ]
    verdicts = {pattern: needing.pattern_verdict(about) for pattern, about in evidence.items()}
    return [
        say("Cohesion, a name's tokens looking within the name, {cohesion}.", cohesion=verdicts["cohesion"]),
        say(
            "Alignment, the next token looking back at a name, {alignment}; dependency between distant names "
            "{dependency}.",
            alignment=verdicts["alignment"],
            dependency=verdicts["dependency"],
        ),
    ]
