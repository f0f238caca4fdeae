"""Model work in the server takes turns, so that however many visitors ask, it stays within a budget of memory."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from kattn_core.attention import STEPS
from kattn_core.base.messages import say
from kattn_core.base.processes import give_back_memory, mps_turns
from kattn_core.store.storage import gigabytes_setting

if TYPE_CHECKING:
    from kattn_core.model.model import Model

_BUDGET = gigabytes_setting("KATTN_MEMORY_GB") or 2 * 10**9
_LIGHT_SHARE = 0.25  # of the budget is kept for light work, so that tagging never waits behind explanations
_LARGE_BYTES = 10**8
_LOOK_SECONDS = 0.5
_FLOAT_BYTES = 4


@dataclass(eq=False)
class _Ticket:
    asked_at: float
    size: int


class Line:
    """First come, first served, as many at once as fit in `budget`. Work that is larger than that runs alone."""

    def __init__(self, budget: float) -> None:
        self.budget = budget
        self._waiting: list[_Ticket] = []
        self._working: list[_Ticket] = []
        self._changed = threading.Condition()

    @contextmanager
    def turn(self, size: int, asked_at: float, show_place: Callable[[int], object]) -> Iterator[None]:
        """`show_place` is called again and again during the wait, and may raise to leave the line."""
        ticket = _Ticket(asked_at, size)
        with self._changed:
            self._waiting = sorted([*self._waiting, ticket], key=lambda waiting: waiting.asked_at)
        try:
            place = self._enter(ticket, patience=0)
            while place:
                show_place(place)
                place = self._enter(ticket, _LOOK_SECONDS)
            with mps_turns():
                yield
        finally:
            with self._changed:
                (self._working if ticket in self._working else self._waiting).remove(ticket)
                self._changed.notify_all()

    def _enter(self, ticket: _Ticket, patience: float) -> int:
        """0 once its turn has come, and until then its place in the line, from 1."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._is_due(ticket), patience):
                return self._waiting.index(ticket) + 1
            self._working.append(self._waiting.pop(0))
            self._changed.notify_all()
            return 0

    def _is_due(self, ticket: _Ticket) -> bool:
        in_use = sum(working.size for working in self._working)
        return self._waiting[0] is ticket and (not self._working or in_use + ticket.size <= self.budget)


_LIGHT, _HEAVY = Line(_BUDGET * _LIGHT_SHARE), Line(_BUDGET * (1 - _LIGHT_SHARE))


@contextmanager
def turn(size: int, notice: DeltaGenerator) -> Iterator[None]:
    """Around work that needs about `size` bytes. Whoever waits sees their place in `notice`. Turns don't nest."""
    if not size:
        yield
        return

    def show_place(place: int) -> None:
        text = say("The server is busy. You are number {place} in line, and the page goes on by itself.", place=place)
        notice.info(text, icon=":material/hourglass_top:")

    with _line_for(size).turn(size, st.session_state.get("asked at", 0.0), show_place):
        notice.empty()
        try:
            yield
        finally:
            if size > _LARGE_BYTES:
                give_back_memory()


def unseen_turn(size: int) -> AbstractContextManager[None]:
    """For a download, which is made apart from any page."""
    return _line_for(size).turn(size, time.monotonic(), lambda _: None)


def begin_run() -> None:
    """A page's later steps keep the place of its first, or nobody would finish before everybody had begun."""
    st.session_state["asked at"] = time.monotonic()


def _line_for(size: int) -> Line:
    return _LIGHT if size <= _LIGHT.budget / 2 else _HEAVY


def for_reading(model: "Model", *texts: str) -> int:
    """The bytes for a forward pass that keeps every head's attention, and for a weighted copy of that."""
    length, info = _length(model, texts), model.info
    windows = min(model.rows_that_fit(length), 2 * sum(map(model.tokenizer.count, texts)) // model.width + 1)
    return windows * _layer_bytes(model, length) + 3 * _FLOAT_BYTES * info.layers * info.heads * length**2


def for_replaying(model: "Model", *texts: str) -> int:
    """The bytes for a full batch of changed copies of the text, as in edits and patching."""
    length = _length(model.answering, texts)
    return for_reading(model, *texts) + 2 * model.rows_that_fit(length) * _layer_bytes(model, length)


def for_explaining(model: "Model", *texts: str, steps: int = STEPS) -> int:
    """The bytes for a path, which keeps some 12 vectors a token in every layer at every level, and for the check."""
    length, hidden_size = _length(model.answering, texts), int(model.network.config.hidden_size)
    kept = _FLOAT_BYTES * 12 * hidden_size * length * model.info.layers
    return (steps + 1) * kept + 5 * _layer_bytes(model, length)


def _length(model: "Model", texts: tuple[str, ...]) -> int:
    return min(model.width, sum(map(model.tokenizer.count, texts))) + 2


def _layer_bytes(model: "Model", length: int) -> int:
    """What one layer makes of one row: some 16 vectors a token, and 5 copies of its attention."""
    hidden_size: int = model.network.config.hidden_size
    return _FLOAT_BYTES * length * (16 * hidden_size + 5 * model.info.heads * length)
