"""Scoring a corpus, chunk by chunk."""

import math
import random
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from kattn_core import distributed
from kattn_core.checkpoints.model import Model
from kattn_core.errors import InputError
from kattn_core.patterns.edges import Pattern
from kattn_core.patterns.entities import PAPER_PATTERNS
from kattn_core.patterns.syntax import SYNTAX_PATTERNS
from kattn_core.progress import Progress, Step, silent
from kattn_core.studies import repository
from kattn_core.studies.chunks import build_chunk
from kattn_core.studies.evaluation.evaluate import require_labels, training_overlap
from kattn_core.studies.manifest import CHUNK_SENTENCES, Manifest
from kattn_core.studies.results import Scan
from kattn_core.studies.scoring import score_sentences
from kattn_core.studies.settings import MIN_DISTANCE, Settings
from kattn_core.text.sentence import Corpus
from kattn_core.text.types import TypeMap, match_types
from kattn_core.wording import say


def scan(
    model: Model,
    corpus: Corpus,
    *,
    spans: str | None = None,
    min_distance: int = MIN_DISTANCE,
    weighting: str = "rescaled",
    patterns: Mapping[str, Pattern] | None = None,
    out: str | Path | None = None,
    progress: Progress = silent,
) -> Scan:
    """Score the paper's patterns, any dependency trees, and your own `patterns` over a corpus.

    `spans` is "gold" or "predicted"; by default gold where the corpus has labels. With `out`, the scan is saved in
    that folder as it goes, and calling again resumes it.
    """
    return Scanner(model, corpus, spans, min_distance, weighting, patterns).run(Path(out) if out else None, progress)


class Scanner:
    """A scan that has been checked and described, and is ready to run."""

    def __init__(
        self,
        model: Model,
        corpus: Corpus,
        spans: str | None = None,
        min_distance: int = MIN_DISTANCE,
        weighting: str = "rescaled",
        patterns: Mapping[str, Pattern] | None = None,
    ) -> None:
        self._model, self._corpus, self._own = model, corpus, dict(patterns or {})
        if not len(corpus):
            raise InputError(f"{corpus.name} has no sentence. Give a corpus with at least one.")
        for name in self._own:
            if name in PAPER_PATTERNS | SYNTAX_PATTERNS or ":" in name:
                raise InputError(f"The pattern name {name!r} is taken or has a colon in it. Choose another.")
        trees_only = corpus.has_trees and not corpus.labelled and not model.tags and spans is None
        settings = Settings(
            spans or ("gold" if corpus.labelled or trees_only else "predicted"), min_distance, weighting
        )
        if settings.spans == "predicted":
            model.require_tagging()
        elif not trees_only:
            require_labels(corpus)
        self._patterns = (
            ({} if trees_only else PAPER_PATTERNS) | (SYNTAX_PATTERNS if corpus.has_trees else {}) | self._own
        )
        self._types, type_notes = _comparable_types(model, corpus)
        notes = (*training_overlap(model, corpus), *corpus.notes, *model.notes, *type_notes)
        chunks = math.ceil(len(corpus) / CHUNK_SENTENCES)
        self.manifest = Manifest(
            model.info, corpus.name, corpus.fingerprint, len(corpus), settings, tuple(self._patterns), chunks, notes
        )

    def run(self, folder: Path | None = None, progress: Progress = silent, shard: tuple[int, int] = (0, 1)) -> Scan:
        """Score part `shard[0]` of `shard[1]`. Under torchrun, only the first process saves and gets the result."""
        folder, leads = folder.expanduser() if folder else None, distributed.rank() == 0
        chunks = dict(list(enumerate(self._chunks()))[shard[0] :: shard[1]])
        saved: set[int] = set()
        if folder and leads:
            repository.prepare(folder, self.manifest, resumable=not self._own)  # a function may have been edited
            saved = {number for number in chunks if repository.chunk_path(folder, number).exists()}
        saved = distributed.gather(saved)[0]
        waiting = [number for number in chunks if number not in saved]
        done, total, tables = sum(len(chunks[number]) for number in saved), sum(map(len, chunks.values())), []
        for start in range(0, len(waiting), distributed.size()):
            progress(Step("scanning", done, total))
            own = {
                number: self._score(chunks[number])
                for number in distributed.share(waiting[start : start + distributed.size()])
            }
            for number, chunk in (pair for part in distributed.gather(own) for pair in part.items()):
                if not folder:
                    tables.append(chunk.select)
                elif leads:
                    repository.write_chunk(folder, number, chunk)
                done += len(chunks[number])
        progress(Step("scanning", done, total))
        return repository.open_scan(folder) if folder and leads else Scan(self.manifest, tables)

    def _score(self, members: list[int]) -> pa.Table:
        sentences = [self._corpus.sentences[index] for index in members]
        results = score_sentences(self._model, sentences, self._patterns, self.manifest.settings)
        return build_chunk(self.manifest, list(zip(members, sentences, strict=True)), results, self._types)

    def _chunks(self) -> list[list[int]]:
        """Sentences of like length, so that little is padding; in a shuffled order, so that time left is fair."""
        lengths = [self._model.tokenizer.count(sentence.text) for sentence in self._corpus]
        order = sorted(range(len(lengths)), key=lengths.__getitem__)
        chunks = [order[start : start + CHUNK_SENTENCES] for start in range(0, len(order), CHUNK_SENTENCES)]
        random.Random(0).shuffle(chunks)
        return chunks


def _comparable_types(model: Model, corpus: Corpus) -> tuple[TypeMap | None, tuple[str, ...]]:
    if not (model.tags and corpus.labelled):
        return None, ()
    try:
        types = match_types(model.types, corpus.types)
    except InputError:
        return None, (say("scan.no_shared_types"),)
    return types, types.notes
