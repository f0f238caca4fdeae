"""The splits of a data set, whether a hub lists them or its files are named for them."""

import re
from collections.abc import Collection, Sequence

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora.archives import File
from kattn_core.corpora.notes import listed, shown
from kattn_core.corpora.reader import CorpusReader
from kattn_core.text.unicode import nfc

_WORDS = {
    "train": {"train", "training", "학습", "훈련"},
    "validation": {"validation", "valid", "dev", "val", "검증"},
    "test": {"test", "testing", "eval", "evaluation", "테스트"},
}
_DEFAULTS = ("validation", "test", "train")


def split_of(path: str) -> str | None:
    """The last such word counts, so that training_data/test.tsv is a test file."""
    words = re.findall("[a-z]+|[가-힣]+", nfc(path).lower())
    return next((split for word in reversed(words) for split in _WORDS if word in _WORDS[split]), None)


def files_of_split(files: Sequence[File], split: str | None, reader: CorpusReader) -> Sequence[File]:
    """All the files, unless a split is asked for or they are named for several."""
    names = [name for name in _WORDS if any(split_of(file.name) == name for file in files)]
    if not split and (len(names) < 2 or reader.takes_all):
        return files
    if not names:
        raise InputError("it has no splits, so no {split}. Leave the split out.", split=shown(split))
    if strays := [file.name for file in files if split_of(file.name) is None]:
        if not split:
            raise InputError(
                "its files are named for the splits {names}, but for {files}. Name those for a split, or take them "
                "out.",
                names=listed(names),
                files=listed(strays),
            )
        reader.note_on_all(Message("Files of no split were not read: {names}.", names=listed(strays)))
    chosen = chosen_split(names, split and (split_of(split) or split), reader)
    return [file for file in files if split_of(file.name) == chosen]


def chosen_split(names: Collection[str], split: str | None, reader: CorpusReader) -> str:
    usual = [name for name in _DEFAULTS if name in names] or (list(names) if len(names) == 1 else [])
    if (chosen := split or next(iter(usual), _DEFAULTS[0])) not in names:
        raise InputError(
            "it has no split {split}. Name one of {names}, as in name:config:split.",
            split=shown(chosen),
            names=listed(names),
        )
    reader.note_on_all(Message("Read the {split} split.", split=chosen))
    return chosen


def for_training(name: str, splits: Collection[str | None]) -> tuple[str, str] | None:
    """The sources to train and to validate on, if `name`, which ends with its configuration, has both."""
    held_out = next((split for split in ("validation", "test") if split in splits), None)
    return (f"{name}:train", f"{name}:{held_out}") if held_out and "train" in splits else None
