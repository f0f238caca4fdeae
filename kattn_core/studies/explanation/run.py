"""Explaining one name, or every name of a corpus."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kattn_core.base.errors import InputError
from kattn_core.base.notes import INTERVALS_NOTE
from kattn_core.base.progress import Step
from kattn_core.base.wording import Message
from kattn_core.loading.inputs import Inputs
from kattn_core.studies.explanation.check import cut_top_links
from kattn_core.studies.explanation.choosing import corpus_names, one_name
from kattn_core.studies.explanation.name import Name
from kattn_core.studies.explanation.one_name import Explainer, Sums
from kattn_core.studies.explanation.over_names import over_names
from kattn_core.studies.explanation.request import ExplanationRequest
from kattn_core.studies.explanation.result import Carried, Check, CorpusExplanation, Explanation, SharesOfNames
from kattn_core.text.sentence import Span


@dataclass(frozen=True)
class _Explained:
    """One name of a corpus. `changed` is None if it wasn't checked."""

    sentence: int
    type: str
    margin: float
    isolated_margin: float
    shares: Sums
    attention: Sums
    changed: dict[str, bool] | None


def explain(request: ExplanationRequest, inputs: Inputs) -> Explanation | CorpusExplanation:
    if request.text is not None and inputs.source:
        raise InputError("Both a sentence and --data were given. Choose one.")
    if request.text is not None:
        name, notes = one_name(request, request.text, inputs.model)
        return Explainer(name, request).explain(request.cut, notes)
    found, explained, size = corpus_names(request, inputs), [], len(inputs.corpus)
    for done, (number, name) in enumerate(found.names):
        inputs.progress(Step(Message("explaining"), done, len(found.names)))
        explained.append(_explained(number, name, found.sentence_spans[number], request))
    misses = [abs(own.margin - own.isolated_margin - own.shares.heads.sum()) for own in explained]
    closeness = Message(
        "A name's shares add up to its margin minus its isolated margin to within {median:.2f} at the median, and "
        "{largest:.2f} at most.",
        median=float(np.median(misses)),
        largest=float(max(misses)),
    )
    by_type = {kind: [own for own in explained if own.type == kind] for kind in sorted({own.type for own in explained})}
    return CorpusExplanation(
        **vars(_summed(explained, size, request.cut)),
        types={kind: _summed(own, size, request.cut) for kind, own in by_type.items()},
        model=inputs.model.info.name,
        data=inputs.corpus.name,
        sentences=size,
        spans=found.source,
        notes=(closeness, *found.notes, INTERVALS_NOTE),
    )


def _explained(sentence: int, name: Name, spans: Sequence[Span], request: ExplanationRequest) -> _Explained:
    moved = (Span(span.start - name.offset, span.end - name.offset, span.type) for span in spans)
    explainer = Explainer(name, request, [span for span in moved if 0 <= span.start < len(name.tokens.text)])
    (shares, _), ends, changed = explainer.shares, explainer.ends, None
    if request.cut and explainer.given:
        changed = {rival: own.changed for rival, own in cut_top_links(name, ends, shares, request.cut, True).items()}
    sums = explainer.sums(shares), explainer.sums(ends.attention)
    return _Explained(sentence, name.span.type, ends.margin, ends.isolated_margin, *sums, changed)


def _summed(names: Sequence[_Explained], size: int, cut: int) -> SharesOfNames:
    sentences, totals = [own.sentence for own in names], [own.shares.heads.sum() for own in names]
    attention_totals = [own.attention.heads.sum() for own in names]

    def carried(shares: list[float], attention: list[float]) -> Carried:
        share = over_names(sentences, size, shares, totals).at()
        return Carried(share.value, share.low, share.high, sum(attention) / (sum(attention_totals) or 1))

    def each(parts: Callable[[Sums], dict[str, float]]) -> dict[str, Carried]:
        return {
            key: carried([parts(own.shares)[key] for own in names], [parts(own.attention)[key] for own in names])
            for key in parts(names[0].shares)
        }

    heads, check = over_names(sentences, size, [own.shares.heads for own in names], totals), None
    if checked := [(own.sentence, own.changed) for own in names if own.changed]:
        numbers = [number for number, _ in checked]
        changed = {rival: over_names(numbers, size, [own[rival] for _, own in checked]).at() for rival in checked[0][1]}
        check = Check(cut, len(checked), changed)
    return SharesOfNames(
        names=len(names),
        enough=heads.enough,
        margin=over_names(sentences, size, [own.margin for own in names]).at(),
        isolated_margin=over_names(sentences, size, [own.isolated_margin for own in names]).at(),
        heads=heads.value,
        heads_low=heads.interval[0],
        heads_high=heads.interval[1],
        head_attention=np.sum([own.attention.heads for own in names], axis=0) / (sum(attention_totals) or 1),
        roles=each(lambda sums: sums.roles),
        patterns=each(lambda sums: sums.patterns),
        on_patterns=carried([own.shares.on_patterns for own in names], [own.attention.on_patterns for own in names]),
        check=check,
    )
