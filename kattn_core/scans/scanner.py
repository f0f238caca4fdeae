"""Scoring a corpus chunk by chunk, or finding its saved scan, so that no corpus is scanned twice."""

import random
import re
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from kattn_core.base import distributed
from kattn_core.base.messages import InputError, Message, Progress, Step, silent
from kattn_core.base.result import NOT_KOREAN_NOTE, all_versions, installed_versions
from kattn_core.loading.study import input_notes
from kattn_core.model.model import Model
from kattn_core.patterns.catalogue import PAPER_PATTERNS, Patterns
from kattn_core.patterns.entities import SYNTAX_PATTERNS
from kattn_core.scans import repository
from kattn_core.scans.chunks import DamagedChunk, build_chunk, chunk_bytes, chunk_numbers, read_chunk, write_chunk
from kattn_core.scans.manifest import MANIFEST, Manifest, read_manifest, write_manifest
from kattn_core.scans.saved import Scan
from kattn_core.scoring.options import Settings, WithScoring
from kattn_core.scoring.score import score_sentences
from kattn_core.store.storage import home_has_room, scratch_folder
from kattn_core.text.sentence import Corpus
from kattn_core.text.tokens import Tokens
from kattn_core.text.types import TypeMap, match_types, word_rule
from kattn_core.text.unicode import EMOJI, has_hangul

CHUNK_SENTENCES = 64
CHUNK_INSTANCES = 8192
_NO_COMMON_TYPES = Message(
    "The model's entity types and the corpus's have nothing in common, so instances can't be sliced by whether they "
    "were tagged correctly."
)
_TYPED_MARK = re.compile(r"[<\[][/|]?[A-Za-z]")  # such as </s>


class _PackedTokens:
    """A whole corpus's tokens wait to be scored, so their numbers lie in arrays."""

    def __init__(self, tokens: Tokens) -> None:
        self._numbers = np.array([tokens.ids, tokens.starts, tokens.ends], dtype=np.int32)
        self._others = replace(tokens, ids=(), starts=(), ends=())

    def unpacked(self) -> Tokens:
        ids, starts, ends = map(tuple, self._numbers.tolist())
        return replace(self._others, ids=ids, starts=starts, ends=ends)


class Scanner:
    """A scan that has been checked and described, and is ready to run.

    With a `tagger`, the corpus's spans are that model's tags, and are scored as they are. The spans of a placebo are no
    names, so the model is neither right nor wrong about them.
    """

    def __init__(
        self,
        model: Model,
        corpus: Corpus,
        request: WithScoring,
        spans: str | None = None,
        tagger: Model | None = None,
        is_placebo: bool = False,
    ) -> None:
        if not len(corpus):
            raise InputError("{name} has no sentence. Give a corpus with at least one.", name=corpus.name)
        self.model, self.corpus = model, corpus
        trees_only = corpus.has_trees and not corpus.labelled and not model.tags and spans is None
        spans = spans or ("gold" if corpus.labelled or trees_only else "predicted")
        if spans == "predicted":
            model.require_tagging()
        elif not trees_only:
            corpus.require_labels()
        self.patterns = _patterns(request.patterns, with_entities=not trees_only, with_trees=corpus.has_trees)
        self._settings = Settings(spans, request.min_distance, request.weighting)
        self._types, notes = _comparable_types(model, corpus) if tagger is None and not is_placebo else (None, ())
        if not any(has_hangul(sentence.text) for sentence in corpus):
            notes += (NOT_KOREAN_NOTE,)
        self._tokens = [_PackedTokens(model.tokenize(sentence)) for sentence in corpus]
        self._chunks = _chunks([_length(model, packed.unpacked()) for packed in self._tokens], corpus, spans)
        self.manifest = Manifest(
            model.info,
            corpus.name,
            corpus.fingerprint,
            len(corpus),
            replace(self._settings, spans="predicted") if tagger else self._settings,
            tuple(self.patterns),
            chunks=len(self._chunks),
            notes=(*input_notes(model, corpus, map(_PackedTokens.unpacked, self._tokens)), *notes),
            own_patterns=self.patterns.custom,
            spans_from="" if tagger is None else "characters" if tagger.character_head else "tokens",
            keeps_words=model.guessed_subwords and corpus.has_words,
            versions=installed_versions(),
            selection=corpus.selection,
            tuned_from=model.checkpoint.record.get("base_revision", ""),
        )

    def run(self, folder: Path | None = None, progress: Progress = silent, shard: tuple[int, int] = (1, 1)) -> Scan:
        """Score every `shard[1]`th chunk from the `shard[0]`th on, less the sound ones that `folder` has already.

        torchrun's processes share those out in the same way. Only the first has the folder, and gets the whole result.
        """
        if folder is None or not distributed.leads():
            temporary = scratch_folder()
            scan = self._fill(Path(temporary.name), lambda step: progress(replace(step, scan=None)), shard)
            weakref.finalize(scan, temporary.cleanup)
            return scan
        folder.mkdir(parents=True, exist_ok=True)
        return self._fill(folder, progress, shard)

    def _fill(self, folder: Path, progress: Progress, shard: tuple[int, int]) -> Scan:
        saved, chunks = None, self._chunks
        with suppress(InputError):
            saved = read_manifest(folder)
        manifest = saved or self.manifest
        manifest, sound = distributed.gather((manifest, _sound_chunks(folder, manifest, chunks)))[0]
        numbers = range(shard[0] - 1, len(chunks), shard[1])
        waiting = [number for number in numbers if number not in sound]
        if waiting or saved is None:
            manifest = replace(manifest, versions=all_versions([manifest.versions, installed_versions()]))
            write_manifest(folder, manifest)
        total = sum(len(chunks[number]) for number in numbers)
        done = total - sum(len(chunks[number]) for number in waiting)
        for start in range(0, len(waiting), distributed.size()):
            progress(Step(Message("scanning"), done, total, scan=folder.name))
            share = distributed.share(waiting[start : start + distributed.size()])
            for part in distributed.gather({number: self._score(manifest, number) for number in share}):
                for number, data in part.items():
                    write_chunk(folder, number, data)
                    done += len(chunks[number])
        progress(Step(Message("scanning"), done, total, scan=folder.name))
        return Scan(manifest.named_as(self.manifest), folder)

    def _score(self, manifest: Manifest, number: int) -> bytes:
        model, members = self.model, self._chunks[number]
        sentences = [self.corpus.sentences[index] for index in members]
        tokens = [self._tokens[index].unpacked() for index in members]
        patterns = self.patterns | Patterns.of(name for name in manifest.patterns if name not in self.patterns)
        results = score_sentences(model, sentences, tokens, patterns, self._settings)
        chunk = build_chunk(manifest, list(zip(members, sentences, strict=True)), results, self._types)
        return chunk_bytes(manifest, number, chunk)


def _length(model: Model, tokens: Tokens) -> int:
    """In the tokenizer's own tokens, by which saved scans are laid out. We cut only a few kinds of them further."""
    may_differ = _TYPED_MARK.search(tokens.text) or EMOJI.search(tokens.text)
    return model.tokenizer.count(tokens.text) if may_differ else len(tokens)


def _chunks(lengths: Sequence[int], corpus: Corpus, spans: str) -> list[list[int]]:
    """Sentences of like length, so that little is padding; in a shuffled order, so that time left is fair."""
    chunks: list[list[int]] = [[]]
    load = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        names = len(corpus.sentences[index].spans or ()) if spans == "gold" else lengths[index] // 8
        expected = max(names * min(names, 100) // 2, lengths[index] // 4)  # pairs of names that can share a window
        if chunks[-1] and (len(chunks[-1]) == CHUNK_SENTENCES or load + expected > CHUNK_INSTANCES):
            chunks.append([])
            load = 0
        chunks[-1].append(index)
        load += expected
    random.Random(0).shuffle(chunks)
    return chunks


def _patterns(asked: Patterns, with_entities: bool, with_trees: bool) -> Patterns:
    """A scan always has the paper's patterns, and the syntax ones where there are trees."""
    for name in asked.custom:
        if name in PAPER_PATTERNS | SYNTAX_PATTERNS or ":" in name:
            raise InputError("The pattern name {name!r} is taken or has a colon in it. Choose another.", name=name)
    more = {name: pattern for name, pattern in asked.items() if name not in PAPER_PATTERNS}
    return Patterns((PAPER_PATTERNS if with_entities else {}) | (SYNTAX_PATTERNS if with_trees else {}) | more)


def _sound_chunks(folder: Path, manifest: Manifest, members: Sequence[list[int]]) -> set[int]:
    sound = set()
    for number in chunk_numbers(folder):
        with suppress(DamagedChunk):
            if set(read_chunk(folder, manifest, number)["sentence"].to_pylist()) <= set(members[number]):
                sound.add(number)
    return sound


def _comparable_types(model: Model, corpus: Corpus) -> tuple[TypeMap | None, tuple[Message, ...]]:
    if not (model.tags and corpus.labelled):
        return None, ()
    try:
        types = replace(match_types(model.types, corpus.types), words=word_rule(corpus))
    except InputError:
        return None, (_NO_COMMON_TYPES,)
    return types, types.notes


def scan_into(scanner: Scanner, folder: Path, progress: Progress, shard: tuple[int, int]) -> Scan:
    """Begin the scan in `folder`, or resume it there. A folder that holds anything else is left alone."""
    if not (folder / MANIFEST).exists():
        repository.require_empty(folder)
    # A user's function may have been edited since.
    elif scanner.manifest.own_patterns or read_manifest(folder).identity != scanner.manifest.identity:
        raise InputError("{folder} already holds another scan. Choose an empty folder.", folder=folder)
    return scanner.run(folder, progress, shard)


def kept_scan(scanner: Scanner, progress: Progress, shard: tuple[int, int] = (1, 1), keep: bool = True) -> Scan:
    """From under KATTN_HOME if it is there, whole or begun. A new one is saved there if `keep`."""
    wanted = scanner.manifest
    if wanted.own_patterns or not home_has_room():
        return scanner.run(None, progress, shard)
    equal = {folder: saved for folder, saved in repository.made_here() if saved.id == wanted.id}
    return scanner.run(_folder_among(equal, wanted, keep), progress, shard)


def scan_for_study(scanner: Scanner, given: Sequence[Scan], progress: Progress, keep: bool) -> Scan:
    """For a study that reads some of a scan's patterns: one of the `given` scans, or any kept one that has them."""
    wanted = scanner.manifest
    for scan in given:
        if scan.complete and scan.manifest.covers(wanted):
            return scan
    covering = {
        folder: saved
        for folder, saved in repository.made_here()
        if saved.covers(wanted) and repository.is_finished(folder, saved)
    }
    if covering and not wanted.own_patterns:
        return scanner.run(_folder_among(covering, wanted, keep), progress)
    return kept_scan(scanner, progress, keep=keep)


def _folder_among(found: dict[Path, Manifest], wanted: Manifest, keep: bool) -> Path | None:
    """The one that has the `wanted` names. Else with `keep` a new one, which begins as a copy of any that was found."""
    for folder, saved in found.items():
        if folder != repository.shipped_folder() and (not keep or saved.named_as(wanted).kept_id == saved.kept_id):
            return folder
    if not (keep and distributed.leads()):
        return None
    for source, saved in found.items():
        return repository.keep_copy(source, saved.named_as(wanted))
    return repository.kept_folder(wanted.kept_id)


def require_used(given: Sequence[Scan], used: Sequence[Scan]) -> None:
    for scan in given:
        if scan not in used:
            raise InputError(
                "The scan {name} is unfinished, or of another model, corpus or settings than this study. Leave it out.",
                name=scan.folder.name,
            )
