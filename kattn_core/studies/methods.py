"""A paragraph that says how a result was made, for the methods section of a paper."""

from collections.abc import Iterator

from kattn_core.base.messages import Message, say, worded
from kattn_core.base.result import INTEGRATED_NOTE, INTERVALS_NOTE, SAMPLE_NOTE, Provenance, Result, share_trained_on
from kattn_core.corpora.rule_tables import APPLIED
from kattn_core.model.info import short_name
from kattn_core.training.result import Trained

_SCORES = Message(
    "We scored attention patterns for every layer and head, following Shin and Jang (2025). A score is a weighted sum "
    "of the attention on a pattern's links. Its baseline is the same links elsewhere in the sentence, and its excess "
    "is the difference."
)
_STARS = Message(
    "A head counts as entity-specific if the simultaneous 95% band of its excess lies above the least effect under "
    "the plain, word-matched and grammar-matched baselines, with a kept mass of 0.2 or more. Top heads were chosen on "
    "one half of the sentences and measured on the other."
)
_CLAIMS = Message(
    "Each of that paper's claims was tested as a contrast: the mean of the claimed heads minus that of the rest."
)
_SEEDS = Message(
    "Training runs were pooled by a Multi-Bootstrap (Sellam et al., 2022), so the 95% intervals cover both the "
    "sentences and the seed."
)
_INTEGRATED = Message(
    "We gave each attention link a share of the answer's margin by integrated gradients (Sundararajan et al., 2017) "
    "over a gate on the link, from the model with all links cut to the intact model."
)
_F1 = Message(
    "Entity F1 counts an entity as right if its span and type are exact, and is the macro average over types, as in "
    "KLUE."
)
_BOOTSTRAP = Message("Intervals are 95% percentile intervals from 2,000 bootstrap resamples of the sentences.")
# By the study's name. One that isn't here still gets its inputs and versions.
METHODS = {
    "analyze": [_SCORES],
    "scan": [_SCORES, _STARS],
    "claims": [_SCORES, _CLAIMS],
    "paper": [_F1, _SCORES, _STARS, _CLAIMS, Message("Each case study shows the head with its highest score.")],
    "replicate": [_SCORES, _STARS, _SEEDS],
    "compare": [
        _SCORES,
        Message(
            "Both models were scored on the same sentences and spans. Their heads were subtracted only if they grew "
            "from one checkpoint, and were otherwise compared by relative depth."
        ),
    ],
    "explain": [
        Message(
            "We gave each attention link a share of the answer's margin by raising a gate on every link in equal "
            "steps, from the model with all links cut to the intact model. Each step was shared out exactly by the "
            "rescale rule of DeepLIFT (Shrikumar et al., 2017)."
        )
    ],
    "edit": [
        Message(
            "We changed one thing in a sentence at a time, and measured the change in the answer's margin. The heads "
            "that carry a change were found by patching in their outputs from the original sentence."
        )
    ],
    "intervene": [Message("We silenced heads or cut links in one sentence, and compared its tags before and after.")],
    "ablate": [
        Message(
            "We silenced heads by zeroing their output, or cut a pattern's links, and measured the rise in loss and "
            "the change in entity F1. Sets of heads were judged against random sets from the same layers, and cut "
            "links against as many other links."
        )
    ],
    "atlas": [
        Message(
            "We described each head from its raw attention. A rule says which tokens look at which, and its excess is"
            " its mean attention minus what the head's mean attention at each distance predicts. Each head's rule was"
            " chosen on one half of the sentences, and confirmed and measured on the other."
        )
    ],
    "eval": [_F1],
    "labels": [_F1],
    "train": [_F1],
    "tag": [Message("We tagged the entities of the text with the model.")],
}


def methods_of(study: str, result: Result) -> str:
    origin = result.origin()
    parts = [*_training(result)] if isinstance(result, Trained) else []
    parts += map(worded, [_INTEGRATED] if INTEGRATED_NOTE in result.notes else METHODS.get(study, ()))
    parts += [worded(note) for note in result.notes if note.template == APPLIED.template]
    if share := share_trained_on(result.notes):
        parts.append(say("{share:.1%} of the sentences measured were in the model's training data.", share=share))
    if INTERVALS_NOTE in result.notes:
        parts.append(worded(_BOOTSTRAP))
    if origin.model:
        parts.append(say("Model, data and settings: {caption}.", caption=origin.with_settings()))
    parts += _recorded(origin.provenance)
    if SAMPLE_NOTE in result.notes:
        parts.append(worded(SAMPLE_NOTE))
    return " ".join(parts)


def _training(result: Trained) -> Iterator[str]:
    if result.only_character_head:
        yield say("We fitted a head that tags each character onto the model, whose own weights stayed frozen.")
    else:
        yield say("We fine-tuned the model to tag entities.")
    if not share_trained_on(result.notes):
        yield say("We tested it on held-out sentences.")


def _recorded(provenance: Provenance) -> list[str]:
    parts = [
        say("The revision of {name} is {revision}.", name=short_name(name), revision=revision)
        for name, revision in provenance.revisions.items()
    ]
    for name, data_hash in provenance.data_hashes.items():
        if selection := provenance.selections.get(name):
            parts.append(say("Of {name} we took {selection}.", name=name, selection=selection))
        parts.append(say("kattn's hash of the sentences used from {name} is {hash}.", name=name, hash=data_hash))
    if not provenance.versions:
        return [*parts, say("This result was saved before kattn recorded the versions of its software.")]
    return [*parts, say("It was computed with {versions}.", versions=provenance.fine_print()[0])]
