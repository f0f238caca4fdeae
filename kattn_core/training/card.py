"""The model card of a trained checkpoint."""

import hashlib
import json
import shlex
from collections.abc import Iterator

from kattn_core.base.arrays import Json
from kattn_core.evaluation.presenter import quality
from kattn_core.evaluation.result import Evaluation
from kattn_core.figures.blocks import Rows, Table
from kattn_core.figures.documents import flattened
from kattn_core.loading.head_file import HEAD_FILE, read_head_record
from kattn_core.model.checkpoint import Checkpoint
from kattn_core.store.storage import atomically
from kattn_core.training.recipe import Recipe
from kattn_core.training.result import can_be_judged, held_out_names

KLUE_CREDIT = """## Credit and licence

KLUE-NER was labelled by the annotators of KLUE (Park and others, 2021, arXiv:2105.09680), and is under
CC BY-SA 4.0. Credit KLUE when you share a model trained on it, and share it under the same licence."""
_EVERY_TOKEN = """Every token was labelled. Shin and Jang (2025) say that they label only each word's first subword,
so this differs from the paper: most Korean names end inside a word, and that rule can't tag them. `--first-subwords`
follows it."""
_FIRST_SUBWORDS = "Only each word's first subword was labelled, as Shin and Jang (2025) say."
_SEAL = "<!-- Written by kattn, which replaces this card only while it is unedited: {} -->\n"


def write_card(checkpoint: Checkpoint, record: Json, figures: Evaluation) -> bool:
    """False if there is a card that someone has edited, which is left alone."""
    path = checkpoint.folder / "README.md"
    if path.exists():
        old = path.read_text(encoding="utf-8", errors="replace")
        if old != _sealed(old.rpartition("<!--")[0]):
            return False
    text = "\n\n".join(_paragraphs(checkpoint, record, figures)) + "\n\n"
    with atomically(path) as temporary:
        temporary.write_text(_sealed(text), encoding="utf-8")
    return True


def _sealed(text: str) -> str:
    return text + _SEAL.format(hashlib.sha256(text.encode()).hexdigest()[:12])


def _paragraphs(checkpoint: Checkpoint, record: Json, figures: Evaluation) -> Iterator[str]:
    recipe, data, head = Recipe(**record["recipe"]), record["data"], read_head_record(checkpoint.folder)
    kind = f"A LoRA adapter of rank {checkpoint.adapter['r']} over" if checkpoint.adapter else "A full fine-tune of"
    base = checkpoint.adapter.get("base_model_name_or_path") or recipe.base
    licence = "license: cc-by-sa-4.0\n" if data["klue"] else ""
    yield f"---\nbase_model: {json.dumps(base)}\n{licence}pipeline_tag: token-classification\n---"
    yield f"# {checkpoint.folder.name}"
    yield (
        f"{kind} `{base}` that tags entities, trained with kattn on {data['sentences']:,} sentences of "
        f"`{data['name']}`, on {record['device']}. `kattn.json` holds every setting and the loss curve."
    )
    commands = [shlex.join(["kattn", "train", *recipe.arguments()]), *filter(None, [head.get("command")])]
    yield "\n".join(["```sh", *commands, "```"])
    yield _FIRST_SUBWORDS if recipe.first_subwords else _EVERY_TOKEN
    yield f"Labels, in order: {', '.join(record['labels'])}."
    if head:
        yield (
            f"`{HEAD_FILE}` is a character head, fitted on {head['sentences']:,} sentences of `{head['data']}` with "
            "the rest frozen. It lets a name end inside a token. Only kattn reads it: transformers and PEFT give the "
            "figures by token."
        )
    if kept := record.get("kept_types"):
        yield f"The data doesn't label {', '.join(kept)}. Those were kept, from what `{recipe.base}` finds in it."
    yield "## Figures"
    yield f"On {figures.sentences:,} sentences of `{figures.data}`; one run, with seed {recipe.seed}."
    if not can_be_judged(figures):
        yield f"**These rest on {held_out_names(figures)} names, which are too few to judge the model by.**"
    tables = {block.name: block.rows for block in flattened(quality(figures)) if isinstance(block, Table)}
    yield from (markdown(tables[name]) for name in ("figures", "readings", "types") if tables.get(name))
    yield from figures.notes
    yield from record.get("remarks", ())
    if data["klue"]:
        yield KLUE_CREDIT


def markdown(rows: Rows) -> str:
    lines = (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows))
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
