"""The error that bad input raises, and the one line that users see for it."""

import errno
from typing import Any, Self

from kattn_core.base.wording import Message

# As Linux, CUDA and MPS, torch's CPU allocator, Windows's paging file and Metal's buffers put it.
_NO_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "cannot allocate memory",
    "not enough memory",
    "bad allocation",
    "bad_alloc",
    "paging file is too small",
    "invalid buffer size",
    "insufficient memory",
)
# The last two are all that torch.save says of a full disk.
_NO_SPACE = (
    "no space left",
    "disk is full",
    "not enough space",
    "quota exceeded",
    "file write failed",
    "unexpected pos",
)


class InputError(ValueError):
    """Something the user can put right. Its one-line message names the value, the cause and the remedy."""

    number = 0  # the line, row or record at fault, in a file that is being read

    def __init__(self, template: str = "", /, **values: Any) -> None:
        self.message = template if isinstance(template, Message) else Message(template, **values)
        super().__init__(self.message)

    def __str__(self) -> str:
        return str(self.message)

    def at(self, number: int) -> Self:
        """This error, about that line unless it names a nearer one."""
        self.number = self.number or number
        return self


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote in one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:200].rstrip(".") if lines else type(error).__name__


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(phrase in str(error).lower() for phrase in _NO_MEMORY)


def is_disk_full(error: BaseException) -> bool:
    by_number = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return by_number or any(phrase in str(error).lower() for phrase in (*_NO_SPACE, "file too large"))


def explain(error: BaseException) -> Message | None:
    """The one line to show for an error that the user can put right; None for a fault of ours."""
    if isinstance(error, InputError):
        return error.message
    if is_out_of_memory(error):
        return Message("There is not enough memory. Close other programs, or use a smaller model or batch size.")
    if is_disk_full(error):
        return Message("The disk is full. Free some space and try again: scans and training resume where they stopped.")
    if isinstance(error, OSError) and error.filename:
        return Message(
            "Can't use {path}: {cause}. Check the path and its permissions.", path=error.filename, cause=error.strerror
        )
    return None
