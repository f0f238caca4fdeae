"""Corpora that a page names by a short text, so that an address or a job can hold one. Never a server's path."""

import hashlib
import re
from dataclasses import asdict
from functools import lru_cache

from kattn_core.corpora import ReadOptions, read_bytes, read_corpus, read_hub
from kattn_core.errors import InputError
from kattn_core.storage import atomically, digest, home, read_json, write_json
from kattn_core.text.sentence import Corpus

SAMPLE = "sample"
UPLOAD = "upload:"
VERSION = 1


def keep_upload(data: bytes, name: str, options: ReadOptions) -> str:
    """Store a file with the way to read it, and return the source that names it."""
    content = hashlib.sha256(data).hexdigest()
    note = {"version": VERSION, "name": name, "content": content, "options": asdict(options)}
    if not (path := home("uploads") / f"{digest(note)}.json").exists():
        with atomically(home("uploads") / content) as temporary:
            temporary.write_bytes(data)
        write_json(path, note)
    return UPLOAD + path.stem


@lru_cache(maxsize=4)
def open_source(source: str) -> Corpus:
    """The sample, an upload, or a hub data set."""
    if source == SAMPLE:
        return read_corpus(SAMPLE)
    if not source.startswith(UPLOAD):
        return read_hub(source, ReadOptions())
    path = home("uploads") / f"{source.removeprefix(UPLOAD)}.json"
    if not re.fullmatch(UPLOAD + "[0-9a-f]{16}", source) or not path.exists():
        raise InputError(f"This server has no file {source}. Upload it again.")
    note = read_json(path, VERSION)
    return read_bytes((home("uploads") / note["content"]).read_bytes(), note["name"], ReadOptions(**note["options"]))
