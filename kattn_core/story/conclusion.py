"""The story in five sentences. Each says what it rests on, or that it can't be told yet."""

from kattn_core.base.messages import say
from kattn_core.story import needing, particle
from kattn_core.story.looking import StorySentence
from kattn_core.studies.edits.schema import CorpusEdits


def conclusion(
    read: StorySentence,
    evidence: needing.Evidence | None,
    needed: needing.ByLayer | None,
    studied: particle.StudiedName | None,
    edits: CorpusEdits | None = None,
) -> list[str]:
    return [
        _on_tokens(read),
        *_on_patterns(evidence),
        needing.verdict(read, needing.looks(read, evidence), needed),
        particle.over_names(edits) or particle.verdict(read, studied),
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
