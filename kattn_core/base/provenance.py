"""What it takes to get a result again: the versions of the code, the models' revisions and the data's hashes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version

from kattn_core import __version__
from kattn_core.base.wording import Message

_SHORT = 10  # digits of a hash that are enough for a caption


@cache
def installed_versions() -> dict[str, str]:
    libraries = {"torch": version("torch"), "transformers": version("transformers"), "Kiwi": version("kiwipiepy")}
    return {"kattn": __version__, **libraries}


def all_versions(records: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """For work that was done in parts, each under its own versions. Empty unless every part recorded them."""
    parts = list(records)
    return {
        name: "/".join(dict.fromkeys(number for part in parts for number in part[name].split("/")))
        for name in installed_versions()
        if all(name in part for part in parts)
    }


@dataclass(frozen=True)
class Provenance:
    """`revisions` are by model and `data_hashes` by corpus. What a stored result didn't record is empty.

    For a corpus of which only a part was taken, `selections` says which, and the hash is of that part.
    """

    versions: dict[str, str] = field(default_factory=dict)
    revisions: dict[str, str] = field(default_factory=dict)
    data_hashes: dict[str, str] = field(default_factory=dict)
    selections: dict[str, Message] = field(default_factory=dict)

    def columns(self) -> dict[str, str]:
        columns = {f"{name.lower()}_version": number for name, number in self.versions.items()}
        columns |= {"revision": " ".join(self.revisions.values()), "data_hash": " ".join(self.data_hashes.values())}
        columns["data_selection"] = "; ".join(self.selections.values())
        return {name: text for name, text in columns.items() if text}

    def fine_print(self) -> list[str]:
        """The versions in one line, and the hashes, shortened, in another."""
        hashes = [f"model {shortened(revision)}" for revision in self.revisions.values()]
        hashes += [f"data {shortened(data_hash)}" for data_hash in self.data_hashes.values()]
        versions = [f"{name} {number}" for name, number in self.versions.items()]
        return [", ".join(parts) for parts in (versions, hashes) if parts]


def shortened(revision: str) -> str:
    """An adapter's revision is its own and its base's, with + between."""
    return "+".join(part[:_SHORT] for part in revision.split("+"))
