"""What kattn says, in English in the source and in Korean in `ko.po`. `make words` brings that file up to date."""

from kattn_core.base.wording.message import LANGUAGES, Message, flag, joined, language, say, warning, worded

__all__ = ["LANGUAGES", "Message", "flag", "joined", "language", "say", "warning", "worded"]
