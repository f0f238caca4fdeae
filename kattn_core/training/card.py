"""The model card of a trained checkpoint. It holds no path, and a name in it stays text."""

import hashlib
import json
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from kattn_core.base.arrays import Json
from kattn_core.base.messages import Message
from kattn_core.base.result import SAMPLE_NOTE
from kattn_core.evaluation.presenter import quality
from kattn_core.evaluation.schema import ENOUGH_NAMES, Evaluation
from kattn_core.figures.blocks import Rows, Table
from kattn_core.figures.markup import flattened
from kattn_core.loading.head_file import HEAD_FILE, read_head_record
from kattn_core.loading.registry import is_hub_name
from kattn_core.loading.study import as_messages
from kattn_core.model.checkpoint import Checkpoint, without_path
from kattn_core.model.model import Model
from kattn_core.store.storage import atomically
from kattn_core.text.sentence import Corpus
from kattn_core.training.recipe import Recipe

_KLUE_CREDIT = """## Credit and licence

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
    base = checkpoint.adapter.get("base_model_name_or_path") or record["base"]
    text = card(checkpoint.folder, base, record, _paragraphs(checkpoint, base, record, figures)) + "\n"
    with atomically(path) as temporary:
        temporary.write_text(_sealed(text), encoding="utf-8")
    return True


def _sealed(text: str) -> str:
    return text + _SEAL.format(hashlib.sha256(text.encode()).hexdigest()[:12])


def _paragraphs(checkpoint: Checkpoint, base: str | None, record: Json, figures: Evaluation) -> Iterator[str]:
    recipe, data, head = Recipe(**record["recipe"]), record["data"], read_head_record(checkpoint.folder)
    kind = f"A LoRA adapter of rank {checkpoint.adapter['r']} over" if checkpoint.adapter else "A full fine-tune of"
    yield (
        f"{kind} {as_code(without_path(base or recipe.base))} that tags entities, trained with kattn on "
        f"{data['sentences']:,} sentences of {as_code(data['name'])}, on {record['device']}. `kattn.json` holds every "
        "setting and the loss curve."
    )
    commands = [shlex.join(["kattn", "train", *recipe.arguments()]), *filter(None, [head.get("command")])]
    yield "\n".join(["```sh", *map(_in_one_line, commands), "```"])
    yield _FIRST_SUBWORDS if recipe.first_subwords else _EVERY_TOKEN
    yield f"Labels, in order: {as_text(', '.join(record['labels']))}."
    if head:
        yield (
            f"`{HEAD_FILE}` is a character head, fitted on {head['sentences']:,} sentences of {as_code(head['data'])} "
            "with the rest frozen. It lets a name end inside a token. Only kattn reads it: transformers and PEFT give "
            "the figures by token."
        )
    if kept := as_text(", ".join(record["kept_types"])):
        yield f"The data doesn't label {kept}. Those were kept, from what {as_code(recipe.base)} finds in it."
    yield "## Figures"
    yield f"On {figures.sentences:,} sentences of {as_code(figures.data)}; one run, with seed {recipe.seed}."
    if figures.is_flattered:
        yield "**These come from sentences that the model was trained on, so they flatter it.**"
    elif figures.names < ENOUGH_NAMES:
        yield f"**These rest on {figures.names} names, which are too few to judge the model by.**"
    tables = {block.name: block.rows for block in flattened(quality(figures)) if isinstance(block, Table)}
    yield from (markdown(tables[name]) for name in ("figures", "readings", "types") if tables.get(name))
    yield from map(as_text, figures.notes)
    yield from record.get("remarks", ())


def card(folder: Path, base: str | None, record: Json, paragraphs: Iterable[str], *fields: str) -> str:
    """The `paragraphs` under the hub's fields and a title, and above any credit that its data calls for."""
    is_klue = record.get("data", {}).get("klue")
    lines = [f"base_model: {json.dumps(base)}"] if is_hub_name(base or "") else []  # the hub refuses any other
    lines += ["license: cc-by-sa-4.0"] if is_klue else []
    front_matter = "\n".join(["---", *lines, "pipeline_tag: token-classification", *fields, "---"])
    credit = [_KLUE_CREDIT] if is_klue else []
    return "\n\n".join([front_matter, f"# {as_text(folder.resolve().name)}", *paragraphs, *credit]) + "\n"


def private_notes(model: Model, corpus: Corpus) -> list[Message]:
    """The reader's and the tokenizer's, which may quote the text."""
    notes = [*as_messages(corpus.notes), *model.notes_on(map(model.tokenize, corpus), corpus.has_words)]
    return [note for note in notes if note != SAMPLE_NOTE]


def markdown(rows: Rows) -> str:
    lines = (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows))
    return "\n".join(f"| {' | '.join(as_text(str(cell)) for cell in line)} |" for line in lines)


def as_text(text: str) -> str:
    """With no markup. Brackets make a link only before a parenthesis."""
    return re.sub(r"[\\`*_<&|~$]|(?<=\])\(", r"\\\g<0>", _in_one_line(text))


def as_code(text: str) -> str:
    fence = "`" * (text.count("`") + 1)
    return f"{fence} {_in_one_line(text)} {fence}" if "`" in text else f"`{_in_one_line(text)}`"


def _in_one_line(text: str) -> str:
    return " ".join(text.splitlines())
