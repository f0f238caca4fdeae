"""The commands and their flags."""

import argparse
import os
from dataclasses import fields
from typing import Any, NoReturn

from kattn_core import __version__
from kattn_core.checkpoints.info import PRECISIONS, SUBWORD_RULES
from kattn_core.errors import InputError
from kattn_core.studies.settings import (
    ABLATION_PARTS,
    BASELINES,
    LEAST_EFFECT,
    MIN_DISTANCE,
    SPAN_SOURCES,
    WEIGHTINGS,
)
from kattn_core.studies.training.recipe import Recipe, flag

_SOURCE = "a file, `sample`, or a hub data set such as klue/klue:ner:validation"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def parse(argv: list[str]) -> argparse.Namespace:
    is_bare = not argv or (argv[0].startswith("-") and argv[0] not in ("-h", "--help", "--version"))
    return build().parse_args(["app", *argv] if is_bare else argv)


def build() -> argparse.ArgumentParser:
    parser = _Parser(prog="kattn", description="See how a Transformer reads Korean names.")
    parser.add_argument("--version", action="version", version=f"kattn {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, description: str, *groups: Any) -> Any:
        added = commands.add_parser(name, help=description, description=description, allow_abbrev=False)
        for group in groups:
            group(added.add_argument)
        return added.add_argument

    add = command("app", "open the dashboard (also plain `kattn`)", _model)
    add("--port", type=int, help="default: 8501, or the next free one")
    add("--host", default="127.0.0.1", help="any address but loopback turns the login on")
    add(
        "--base-path",
        default=os.environ.get("KATTN_BASE_PATH", ""),
        help="the sub-path behind a reverse proxy, such as kattn",
    )
    add("--no-browser", action="store_true", help="don't open a browser")

    add = command("analyze", "tag a sentence and score its attention", _json, _model, _scoring)
    add("text", help="a sentence or a paragraph")
    add("--entities", help="score these spans instead of the model's, such as 0-2-LC,5-7-PS")
    add("--keep-paragraphs", action="store_true", help="don't split the text into sentences")

    add = command("scan", "draw the heatmaps of a corpus", _json, _model, _corpus, _reading, _scoring, _scanning)
    add("--out", help="save the scan in this folder (default: under KATTN_HOME); run again to resume")
    add("--shard", help="scan only part K of N, as K/N from 1, to be joined by `kattn merge`")
    add("--least-effect", type=float, default=LEAST_EFFECT, help="the excess that a cell's band must lie above")
    add("--csv", help="write every cell's figures to this file")
    add("--instances", help="write a row for every instance to this CSV file")
    add("--report", help="write a self-contained HTML report to this file")

    command("claims", "test the paper's claims on a corpus", _json, _model, _corpus, _reading, _scoring, _scanning)

    add = command("merge", "join the saved shards of a scan", _json)
    add("folders", nargs="+", help="the folders of the shards")
    add("--out", required=True, help="the folder for the whole scan")

    add = command("eval", "measure tagging quality", _json, _model, _corpus, _reading, _types)
    add("--ablate", default="", help="silence these heads, as layer.head from 0, such as 8.3,9.0")
    add("--errors", action="store_true", help="list every error, by kind")

    command("labels", "show which KLUE label order fits a LABEL_0... checkpoint", _json, _model, _corpus, _reading)

    add = command(
        "ablate", "test whether the model needs its heads", _json, _model, _corpus, _reading, _types, _distance
    )
    add("--parts", default="estimate,exact,sets", help=f"any of {','.join(ABLATION_PARTS)} (default: the first three)")
    add("--top", type=int, default=5, help="how many of each pattern's top heads to judge together")
    add("--layers", help="the ranges to knock out, such as 0-3,4-7 (default: the thirds)")

    add = command("compare", "compare two models", _json, _model, _corpus, _reading, _scoring, _baseline)
    add("--other", help="the second model (default: the one that --model was tuned from)")
    add("--tagger", help="take spans from this model instead of the gold labels")
    add("--text", help="compare on this one sentence instead of --data")

    add = command("train", "fine-tune a tagger; with no options, as in the paper", _json, _device, _reading)
    add("--out", help="the checkpoint's folder (default: under KATTN_HOME); run again to resume")
    for option in fields(Recipe):
        kind, description = option.metadata["type"], option.metadata["help"]
        how = {"action": "store_true"} if kind is bool else {"type": kind, "default": option.default}
        add(flag(option.name), help=description + " (default: %(default)s)" * bool(option.default), **how)

    add = command("data", "show what is read from a corpus, and as which format", _json, _selection, _reading)
    add("data", metavar="SRC", help=_SOURCE)
    return parser


def _json(add: Any) -> None:
    add("--json", action="store_true", help="print one JSON object")


def _device(add: Any) -> None:
    add("--device", help="cpu, cuda or mps (default: the best one present)")


def _model(add: Any) -> None:
    add("--model", help="a folder or hub name (default: the KLUE RoBERTa trained here last, else the starter)")
    add("--labels", help="the order of LABEL_0...: klue-hub, klue-baseline, or the tags with commas between")
    add("--subwords", choices=SUBWORD_RULES, help="which tokens the model was trained to tag")
    add("--precision", choices=PRECISIONS, default="float32", help="half precision is for GPUs")
    _device(add)


def _corpus(add: Any) -> None:
    add("--data", metavar="SRC", help=_SOURCE)
    _selection(add)


def _selection(add: Any) -> None:
    add("--limit", type=int, metavar="N", help="take the first N sentences")
    add("--sample", type=int, metavar="N", help="take a seeded random N sentences")


def _reading(add: Any) -> None:
    add("--format", help="the file's format, if it is recognised wrongly")
    add("--encoding", help="the file's encoding, if it is recognised wrongly")
    add("--text-column", help="the column or key that holds the sentences")
    add("--label-order", help="the order of numbered tags in the data: klue-hub, klue-baseline, or the tags")
    add("--keep-paragraphs", action="store_true", help="don't split unlabelled paragraphs into sentences")


def _distance(add: Any) -> None:
    add("--min-distance", type=int, default=MIN_DISTANCE, help="tokens between the centres of a dependency pair")


def _scoring(add: Any) -> None:
    add("--weighting", choices=WEIGHTINGS, default="rescaled", help="rescaled as in the paper, raw, or by value norm")
    _distance(add)


def _baseline(add: Any) -> None:
    add("--baseline", choices=BASELINES, default="position", help="word also matches where words start")


def _scanning(add: Any) -> None:
    add("--spans", choices=SPAN_SOURCES, help="default: gold if the corpus has labels")
    add("--saved", metavar="PATH", help="reopen a saved scan instead of --data; needs no model")
    add("--slice", action="append", default=[], metavar="FIELD=VALUE", help="such as type=PS or length=2-4; repeatable")
    _baseline(add)


def _types(add: Any) -> None:
    add("--type-map", default="", help="rename entity types, such as PER=PS,LOC=LC")
