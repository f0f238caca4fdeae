"""The commands, and their flags, which come from their requests."""

import argparse
import os
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

from kattn_core import __version__
from kattn_core.base.errors import InputError
from kattn_core.base.request import Request
from kattn_core.evaluation.request import EvaluationRequest, LabelOrdersRequest
from kattn_core.loading.options import DeviceOptions, ModelOptions
from kattn_core.loading.sources import DataOptions, DataOrSample, PositionalData, ReadingOptions, TextsOptions
from kattn_core.studies.ablation.request import AblationRequest
from kattn_core.studies.atlas.request import AtlasRequest
from kattn_core.studies.comparison.request import ComparisonRequest
from kattn_core.studies.corpus.request import CorpusRequest
from kattn_core.studies.edits.request import EditsRequest
from kattn_core.studies.explanation.request import ExplanationRequest
from kattn_core.studies.export.request import ExportRequest
from kattn_core.studies.intervention.request import InterventionRequest
from kattn_core.studies.replication.request import ReplicationRequest
from kattn_core.studies.review.request import ReviewRequest
from kattn_core.studies.scan.request import MergeRequest, ScanRequest, ScanSourceRequest
from kattn_core.studies.sentence.request import SentenceRequest
from kattn_core.studies.tagging.request import TaggingRequest
from kattn_core.training.recipe import CharacterHeadRequest, TrainingRequest

Asked = TypeVar("Asked", bound=Request)


@dataclass(frozen=True)
class Command:
    """`inputs` are the flags that say what it runs on. Under torchrun, one that `splits_work` shares it out."""

    help: str
    request: type[Request]
    inputs: tuple[type[Request], ...] = (ModelOptions, DataOptions, ReadingOptions)
    splits_work: bool = False


COMMANDS = {
    "analyze": Command("tag a sentence and score its attention", SentenceRequest, (ModelOptions,)),
    "tag": Command(
        "tag files, keeping what came with each text", TaggingRequest, (ModelOptions, TextsOptions, ReadingOptions)
    ),
    "explain": Command(
        "say why a model gave an answer: a name, a masked word, a next token, a class or a stretch of a passage",
        ExplanationRequest,
    ),
    "edit": Command("show what would change an answer", EditsRequest),
    "scan": Command("draw the heatmaps of a corpus", ScanRequest, splits_work=True),
    "claims": Command("test the paper's claims on a corpus", ScanSourceRequest, splits_work=True),
    "merge": Command("join the saved shards of a scan", MergeRequest, ()),
    "replicate": Command("pool the saved scans of several training seeds", ReplicationRequest, ()),
    "eval": Command("measure tagging quality", EvaluationRequest),
    "labels": Command("show which KLUE label order fits a LABEL_0... checkpoint", LabelOrdersRequest),
    "intervene": Command("switch heads off or cut links in one sentence", InterventionRequest, (ModelOptions,)),
    "ablate": Command("test whether the model needs its heads and links", AblationRequest, splits_work=True),
    "compare": Command("compare two models", ComparisonRequest),
    "atlas": Command("say what every head does", AtlasRequest, (ModelOptions, DataOrSample, ReadingOptions)),
    "review": Command(
        "list a file's sentences with the likeliest wrong labels, or the least certain tags, first", ReviewRequest
    ),
    "train": Command(
        "fine-tune a tagger; with no options, the paper's model, but with every token labelled (see --first-subwords)",
        TrainingRequest,
        (DeviceOptions, ReadingOptions),
        splits_work=True,
    ),
    "fit-characters": Command(
        "fit a character head onto a tagger, so that names can end inside a token",
        CharacterHeadRequest,
        (ModelOptions, ReadingOptions),
    ),
    "export": Command(
        "write a tagger as one folder that transformers' pipeline and kattn both load",
        ExportRequest,
        (ModelOptions, ReadingOptions),
    ),
    "data": Command(
        "show what is read from a corpus, and as which format", CorpusRequest, (PositionalData, ReadingOptions)
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError("{fault}. See `{command} --help`.", fault=message, command=self.prog)


class _Once(argparse.Action):
    """argparse's own action keeps the last value, and drops any other in silence."""

    def __call__(self, parser: argparse.ArgumentParser, given: Any, value: Any, flag: str | None = None) -> None:
        if getattr(given, self.dest) not in (self.default, value):
            parser.error(f"{flag} was given twice, and takes one value")
        setattr(given, self.dest, value)


def parse(argv: list[str]) -> argparse.Namespace:
    is_bare = not argv or (argv[0].startswith("-") and argv[0] not in ("-h", "--help", "--version"))
    return build().parse_args(["app", *argv] if is_bare else argv)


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


def build() -> argparse.ArgumentParser:
    parser = _Parser(prog="kattn", description="See how a Transformer reads Korean names.")
    parser.add_argument("--version", action="version", version=f"kattn {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, description: str, *requests: type[Request]) -> Any:
        added = commands.add_parser(name, help=description, description=description, allow_abbrev=False)
        added.register("action", None, _Once)
        owners = {setting: kind for kind in reversed(requests) for setting in kind.options()}
        for setting in dict.fromkeys(setting for kind in requests for setting in kind.options()):
            _add_flag(added, owners[setting], setting)
        return added.add_argument

    add = command("app", "open the dashboard (also plain `kattn`)", ModelOptions)
    add("--port", type=int, help="default: 8501, or the next free one")
    add("--host", default="127.0.0.1", help="the address to listen on; 0.0.0.0 lets other machines log in")
    add(
        "--base-path",
        default=os.environ.get("KATTN_BASE_PATH", ""),
        help="the sub-path behind a reverse proxy, such as kattn",
    )
    add("--no-browser", action="store_true", help="don't open a browser")

    for name, study in COMMANDS.items():
        add = command(name, study.help, study.request, *study.inputs)
        add("--json", action="store_true", help="print one JSON object")
        add("--methods", action="store_true", help="add a paragraph for a paper's methods section")

    add = command("stored", "list what is stored under KATTN_HOME, or delete some of it")
    add(
        "--delete",
        nargs="+",
        action="extend",
        default=[],
        metavar="ID",
        help="delete these, by the ids that the list gives",
    )
    add("--json", action="store_true", help="print one JSON object")
    return parser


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
