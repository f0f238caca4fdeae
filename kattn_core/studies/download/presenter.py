"""What was downloaded."""

from collections.abc import Iterator

from kattn_core.base.wording import say
from kattn_core.figures.blocks import Block, Text
from kattn_core.studies.download.result import DownloadResult


def present(result: DownloadResult) -> Iterator[Block]:
    yield Text(say("{name} was downloaded, at revision {revision}.", name=result.name, revision=result.revision))
