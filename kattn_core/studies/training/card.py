"""The model card of a trained checkpoint."""

import json
import shlex

from kattn_core.arrays import Json
from kattn_core.studies.training.recipe import Recipe
from kattn_core.text.metrics import METRICS

_KLUE_CREDIT = """
## Credit and licence

KLUE-NER was labelled by the annotators of KLUE (Park and others, 2021, arXiv:2105.09680), and is under
CC BY-SA 4.0. Credit KLUE when you share a model trained on it, and share it under the same licence.
"""


def model_card(name: str, record: Json) -> str:
    recipe, figures, data = Recipe(**record["recipe"]), record["figures"], record["data"]
    kind = f"A LoRA adapter of rank {recipe.lora_rank} over" if recipe.lora_rank else "A full fine-tune of"
    by_type = (
        f"| {label} | {_number(row['f1'])} | {_number(row['precision'])} | {_number(row['recall'])} | {row['gold']} |"
        for label, row in figures["types"].items()
    )
    lines = [
        "---",
        f"base_model: {json.dumps(recipe.base)}",
        "pipeline_tag: token-classification",
        "---",
        f"# {name}",
        "",
        f"{kind} `{recipe.base}` that tags entities, trained with kattn on {data['sentences']:,} sentences of "
        f"`{data['name']}`, on {record['device']}. `kattn.json` holds every setting and the loss curve.",
        "",
        "```sh",
        shlex.join(["kattn", "train", *recipe.arguments()]),
        "```",
        "",
        f"Labels, in order: {', '.join(record['labels'])}.",
        "",
        "## Figures",
        "",
        f"On {figures['sentences']:,} sentences of `{figures['data']}`; one run, with seed {recipe.seed}.",
        "",
        "| Entity F1 | Character F1 | Precision | Recall | Token accuracy |",
        "|---|---|---|---|---|",
        "| " + " | ".join(_number(figures[key]) for key in METRICS) + " |",
        "",
        "| Type | F1 | Precision | Recall | Entities |",
        "|---|---|---|---|---|",
        *by_type,
        *(f"\n{note}" for note in figures["notes"]),
    ]
    return "\n".join(lines) + "\n" + (_KLUE_CREDIT if record["data"]["klue"] else "")


def _number(value: float | None) -> str:
    return "none" if value is None else f"{value:.3f}"
