"""What a scan, its claims and the merging of its shards are asked for."""

import re
from dataclasses import dataclass

from kattn_core.base.messages import InputError, Message
from kattn_core.base.request import Idle, Request, option
from kattn_core.corpora.options import ReadOptions
from kattn_core.loading.options import DataOptions, ModelOptions
from kattn_core.scans.slices import ViewRequest
from kattn_core.scoring.options import WithScoring, WithSpans


@dataclass(frozen=True, kw_only=True)
class MergeRequest(Request):
    folders: tuple[str, ...] = option(
        (), "the folders of the shards", parse=lambda text: tuple(text.split("\n")), positional=True, repeats=True
    )
    out: str = option("", "the folder for the whole scan", required=True)


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError("{value!r} is not a shard. Write part K of N as K/N, from 1/N to N/N.", value=text[:60])
    return int(match[1]), int(match[2])


@dataclass(frozen=True, kw_only=True)
class ScanSourceRequest(WithScoring, WithSpans, ViewRequest):
    saved: str | None = option(None, "reopen a saved scan instead of --data; needs its model only to add a --placebo")

    def idle(self) -> Idle:
        if self.saved:
            describing = self.options().keys() - {"saved", "csv", "instances", "report", *ViewRequest.options()}
            inputs = self.settings_of(ModelOptions, DataOptions, ReadOptions)
            if getattr(self, "placebo", False):  # which is added to it, by its model
                describing, inputs = describing - {"placebo"}, self.settings_of(DataOptions, ReadOptions)
            yield describing | inputs, Message("with --saved, which reopens a scan as it was made")


@dataclass(frozen=True, kw_only=True)
class ScanRequest(ScanSourceRequest):
    placebo: bool = option(
        False,
        Message("Also scan the same sentences with ordinary nouns in place of the names."),
        Message("Placebo"),
    )
    out: str | None = option(None, "save the scan in this folder (default: under KATTN_HOME); run again to resume")
    shard: tuple[int, int] = option(
        (1, 1), "scan only part K of N, as K/N from 1, to be joined by `kattn merge`", parse=parse_shard
    )
    csv: str | None = option(None, "write every cell's figures to this file", writes=True)
    instances: str | None = option(None, "write a row for every instance to this CSV file", writes=True)
    report: str | None = option(None, "write a self-contained HTML report to this file", writes=True)
