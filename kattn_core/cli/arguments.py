"""Each command's flags, which come from its requests."""

import argparse
import os
from typing import Any, TypeVar

from kattn_core.base.messages import InputError
from kattn_core.base.request import Request
from kattn_core.corpora.options import ReadOptions
from kattn_core.loading import options
from kattn_core.studies.table import STUDIES

Asked = TypeVar("Asked", bound=Request)
# The flags that say what a command runs on. Most take a model and a corpus.
_USUAL_INPUTS = (options.ModelOptions, options.DataOptions, ReadOptions)
_INPUTS: dict[str, tuple[type[Request], ...]] = {
    "analyze": (options.ModelOptions,),
    "tag": (options.ModelOptions, options.TextsOptions, ReadOptions),
    "merge": (),
    "replicate": (),
    "intervene": (options.ModelOptions,),
    "atlas": (options.ModelOptions, options.DataOrSample, ReadOptions),
    "train": (options.DeviceOptions, ReadOptions),
    "fit-characters": (options.ModelOptions, ReadOptions),
    "export": (options.ModelOptions, ReadOptions),
    "data": (options.PositionalData, ReadOptions),
}
_WITH_PICTURES = ("analyze", "explain", "edit", "scan", "merge", "replicate", "ablate", "compare", "atlas")


class _Once(argparse.Action):
    """argparse's own action keeps the last value, and drops any other in silence."""

    def __call__(self, parser: argparse.ArgumentParser, given: Any, value: Any, flag: str | None = None) -> None:
        if getattr(given, self.dest) not in (self.default, value):
            parser.error(f"{flag} was given twice, and takes one value")
        setattr(given, self.dest, value)


def filled(kind: type[Asked], given: argparse.Namespace) -> Asked:
    """Each flag's text goes to every request that has a setting of that name."""

    def text(value: Any) -> str | None:
        if isinstance(value, list):
            return "\n".join(value)
        return "yes" if value is True else value

    for name, option in kind.options().items():
        if option.parse is str and not option.positional and getattr(given, name, None) == "":
            raise InputError("{setting} is empty. Give it a value, or leave it out.", setting=kind.flag_of(name))
    return kind.from_text({name: text(getattr(given, name, None)) for name in kind.options()})


def add_flags(parser: argparse.ArgumentParser, command: str) -> None:
    parser.register("action", None, _Once)
    add = parser.add_argument
    if command == "app":
        _add_settings(parser, options.ModelOptions)
        add("--port", type=int, help="default: 8501, or the next free one")
        add("--host", default="127.0.0.1", help="the address to listen on; 0.0.0.0 lets other machines log in")
        about = "the sub-path behind a reverse proxy, such as kattn"
        add("--base-path", default=os.environ.get("KATTN_BASE_PATH", ""), help=about)
        add("--no-browser", action="store_true", help="don't open a browser")
        return
    if command == "stored":
        about = "delete these, by the ids that the list gives"
        add("--delete", nargs="+", action="extend", default=[], metavar="ID", help=about)
    else:
        _add_settings(parser, STUDIES[command].request, *_INPUTS.get(command, _USUAL_INPUTS))
        add("--details", action="store_true", help="print every table, grid and explanation, not only the answer")
        if command in _WITH_PICTURES:
            add("--figures", metavar="FOLDER", help="save each picture there as PDF, SVG and PNG, with its caption")
        if command == "analyze":
            add("--head", help="the head view's head, such as 8.3 (default: where the patterns are strongest)")
            add("--view", choices=("head", "matrix", "model"), help="how --figures draws attention (default: head)")
        add("--methods", action="store_true", help="add a paragraph for a paper's methods section")
    add("--json", action="store_true", help="print one JSON object")


def _add_settings(parser: argparse.ArgumentParser, *requests: type[Request]) -> None:
    """A setting that several have is the first one's."""
    owners = {setting: kind for kind in reversed(requests) for setting in kind.options()}
    for setting in dict.fromkeys(setting for kind in requests for setting in kind.options()):
        _add_flag(parser, owners[setting], setting)


def _add_flag(parser: argparse.ArgumentParser, kind: type[Request], name: str) -> None:
    option, default = kind.options()[name], kind.default(name)
    description = str(option.help)
    if default and isinstance(default, str | int | float | dict):
        description += f" (default: {option.write(default)})"
    how: dict[str, Any] = {"help": description.replace("%", "%%"), "default": None}
    if option.positional:
        parser.add_argument(name, nargs="+" if option.repeats else None if option.required else "?", **how)
    elif isinstance(default, bool):
        parser.add_argument(kind.flag_of(name), dest=name, action="store_true", **how)
    else:
        metavar = "{" + ",".join(option.choices) + "}" if option.choices else kind.flag_of(name)[2:].upper()
        action = "extend" if option.takes_several else "append" if option.repeats else _Once
        how["nargs"] = "+" if option.takes_several else None
        parser.add_argument(
            kind.flag_of(name), dest=name, action=action, metavar=metavar, required=option.required, **how
        )
