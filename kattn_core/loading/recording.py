"""Noting which models and corpora a study uses, so that its result says so without the study's help."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from kattn_core.base.provenance import Provenance, installed_versions
from kattn_core.base.result import Result
from kattn_core.loading.inputs import Inputs
from kattn_core.text.sentence import Corpus

if TYPE_CHECKING:
    from kattn_core.model.model import Model

Found = TypeVar("Found", bound=Result)


def recorded(run: Callable[[Inputs], Found], inputs: Inputs) -> Found:
    """A result that has a provenance already, such as a saved scan's, keeps it."""
    revisions: dict[str, str] = {}
    hashes: dict[str, str] = {}

    def load(name: str | None) -> "Model":
        model = inputs.load(name)
        revisions.update(model.info.revisions)
        return model

    def read(name: str | None) -> Corpus:
        corpus = inputs.read(name)
        hashes[corpus.name] = corpus.fingerprint
        return corpus

    result = run(replace(inputs, load=load, read=read))
    if result is None or result.provenance != Provenance():  # under torchrun, only the first process has a result
        return result
    return replace(result, provenance=Provenance(installed_versions(), revisions, hashes))
