"""The error that bad input raises."""


class InputError(ValueError):
    """Something the user can put right. Its one-line message names the value, the cause and the remedy."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote in one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:200] if lines else type(error).__name__
