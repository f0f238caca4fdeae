"""The layers or heads in which a study cuts a pattern's links."""

from dataclasses import dataclass

from kattn_core.base.arrays import Head
from kattn_core.base.errors import InputError
from kattn_core.base.request import Request, option
from kattn_core.base.values import as_heads, parse_heads, parse_layers, write_heads, write_layers
from kattn_core.base.wording import Message


@dataclass(frozen=True, kw_only=True)
class WithPlaces(Request):
    """Where a pattern's links are cut."""

    layers: tuple[range, ...] = option(
        (),
        Message(
            "The ranges of layers to cut in, such as 0-3,4-7. A corpus's knockout takes each on its own, and by "
            "default the thirds."
        ),
        Message("Layers to cut in"),
        parse=parse_layers,
        write=write_layers,
        convert=tuple,
        example="0-3,4-7",
        address="ranges",
    )
    heads: tuple[Head, ...] = option(
        (),
        Message("Cut in just these heads, each as layer.head, such as 8.3,9.0."),
        Message("Heads to cut in"),
        parse=parse_heads,
        write=write_heads,
        convert=as_heads,
        example="8.3,9.0",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(self.layers):
            raise InputError("A range of layers is empty. Give each at least one layer.")
