"""The error that bad input raises, and the one line that users see for it."""


class InputError(ValueError):
    """Something the user can put right. Its one-line message names the value, the cause and the remedy."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote in one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:200] if lines else type(error).__name__


def is_out_of_memory(error: BaseException) -> bool:
    phrases = ("out of memory", "can't allocate memory", "cannot allocate memory")
    return isinstance(error, MemoryError) or any(phrase in str(error).lower() for phrase in phrases)


def explain(error: BaseException) -> str | None:
    """The one line to show for an error that the user can put right; None for a fault of ours."""
    if isinstance(error, InputError):
        return " ".join(str(error).splitlines())
    if is_out_of_memory(error):
        return "There is not enough memory. Close other programs, or use a smaller model or batch size."
    if any(phrase in str(error).lower() for phrase in ("no space left", "disk is full", "not enough space")):
        return "The disk is full. Free some space and try again: scans and training resume where they stopped."
    if isinstance(error, OSError) and error.filename:
        return f"Can't use {error.filename}: {error.strerror}. Check the path and its permissions."
    return None
