"""Why the Hugging Face hub didn't give a model or a data set, each cause in a sentence of its own."""

from collections.abc import Iterator

from kattn_core.base.errors import explain, first_line
from kattn_core.base.wording import Message


def hub_failure(name: str, error: BaseException) -> Message | None:
    """None if the error has nothing to do with the hub's answer or the network."""
    causes = list(_causes(error))
    kinds = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    statuses = (getattr(getattr(cause, "response", None), "status_code", None) for cause in causes)
    status = next(filter(None, statuses), None)
    if "GatedRepoError" in kinds:  # before the next, of which it is a subclass
        return Message(
            "{name} is gated. Accept its terms on its page on the Hugging Face hub, then run `hf auth login` or set "
            "HF_TOKEN.",
            name=name,
        )
    if status == 429:
        return Message(
            "The Hugging Face hub is limiting requests from this address, so {name} was not fetched. Wait a few "
            "minutes and try again, or set HF_TOKEN for a higher limit.",
            name=name,
        )
    if kinds & {"RepositoryNotFoundError", "HFValidationError"} or status == 404:
        return Message(
            "{name} is neither here nor on the Hugging Face hub, as far as the hub lets you see. Check the name, or "
            "run `hf auth login` if it is private.",
            name=name,
        )
    if status in (401, 403, 407, 451):
        return Message(
            "The Hugging Face hub, or a proxy on the way, refused to give {name} (HTTP {status}). Check HF_TOKEN and "
            "your network's rules, or fetch it elsewhere and give its path.",
            name=name,
            status=status,
        )
    if status:
        return Message(
            "The Hugging Face hub failed to give {name} (HTTP {status}). Try again later.", name=name, status=status
        )
    if kinds & {"TransportError", "ConnectionError", "TimeoutError", "OfflineModeIsEnabled", "XetDownloadError"}:
        return Message(
            "Can't download {name}: the Hugging Face hub is out of reach ({cause}). Check the connection, any proxy "
            "and HF_HUB_OFFLINE, or fetch it elsewhere and give its path.",
            name=name,
            cause=first_line(causes[-1]),
        )
    return explain(error)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The hub's client wraps what went wrong in errors that say only that a file is missing."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
