"""The card of an exported model: the calls to use, and what each scores."""

import json
from collections.abc import Iterator
from pathlib import Path

from kattn_core.figures.cells import number
from kattn_core.loading.finding import recorded_name
from kattn_core.model.checkpoint import without_path
from kattn_core.model.model import Model
from kattn_core.studies.export.merging import stated_subwords
from kattn_core.studies.export.presenter import ways_table
from kattn_core.studies.export.result import Exported
from kattn_core.training.card import KLUE_CREDIT, as_code, as_text, front_matter, markdown
from kattn_core.training.result import recorded_figures

_EXAMPLE = "김민수는 어제 부산에 갔다."


def stride_of(model: Model) -> int:
    """How far the pipeline's windows overlap. With none given, it cuts a long text short."""
    return model.width // 4


def card_of(model: Model, exported: Exported) -> str:
    return "\n\n".join(_paragraphs(model, exported)) + "\n"


def _paragraphs(model: Model, exported: Exported) -> Iterator[str]:
    name, checkpoint = Path(exported.path).name, model.checkpoint
    is_klue = bool(checkpoint.record.get("data", {}).get("klue"))
    yield front_matter(checkpoint.base, is_klue, "library_name: transformers")
    yield f"# {as_text(name)}"
    source, types = as_code(without_path(recorded_name(checkpoint))), as_text(", ".join(model.types))
    yield f"{source} as one folder that loads with no network. It tags {types}."
    folder, rule = json.dumps(name, ensure_ascii=False), stated_subwords(model)
    options = f'aggregation_strategy="{exported.strategy}", stride={stride_of(model)}'
    if model.network.config.model_type == "gemma3_text":  # its class is in the folder's gemma3.py
        options += ", trust_remote_code=True"
    yield f'''With transformers:

```python
from transformers import pipeline

tagger = pipeline("token-classification", {folder}, {options})
names = tagger("{_EXAMPLE}")
```

Without `stride`, the pipeline cuts a long text short. With kattn:

```python
import kattn_core as kattn

model = kattn.load_model({folder}{f", subwords={json.dumps(rule)}" if rule else ""})
entities = kattn.analyze(model, "{_EXAMPLE}")["entities"]
```'''
    if model.character_head:
        yield (
            "Only kattn reads the character head, which lets a name end inside a token. The pipeline gives whole "
            "tokens, so some of its names end in a particle."
        )
    yield "## Figures"
    if exported.entity_f1:
        data = as_code(exported.data)
        yield f"Measured on this folder, on {exported.sentences:,} sentences of {data}, with 95% intervals."
        yield markdown(ways_table(exported))
    yield from map(as_text, exported.notes)
    if (tested := recorded_figures(checkpoint)) and tested.can_be_judged:
        by_token = tested.by_tokens and tested.by_tokens.figures["entity_f1"].value
        yield (
            f"After its training, kattn measured an entity F1 of {number(tested.entity_f1)} on {tested.sentences:,} "
            f"sentences of {as_code(tested.data)}" + (f", and {number(by_token)} by token." if by_token else ".")
        )
    if is_klue:
        yield KLUE_CREDIT
