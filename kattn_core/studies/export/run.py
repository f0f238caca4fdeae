"""Exporting a tagger, and measuring the folder itself through kattn and through transformers' pipeline."""

import json
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from transformers import pipeline

from kattn_core.base.messages import InputError, Message, Progress, Step
from kattn_core.corpora.rule_tables import RULES_FILE, save_rules
from kattn_core.corpora.sources import read_corpus
from kattn_core.evaluation.measure import against_labels, summed
from kattn_core.figures.tables import number
from kattn_core.loading.finding import base_of, recorded_name
from kattn_core.loading.head_file import read_head_record, write_head
from kattn_core.loading.heads import is_crf, read_tagger, set_labels
from kattn_core.loading.load import load_model
from kattn_core.loading.network import loading, read_config, stored_weights
from kattn_core.loading.study import input_notes, provenance_of, study
from kattn_core.model.checkpoint import without_path
from kattn_core.model.model import Model
from kattn_core.stats.bootstrap import Interval
from kattn_core.store.outputs import check_writable
from kattn_core.store.storage import user_path
from kattn_core.studies.export.presenter import ways_table
from kattn_core.studies.export.schema import Exported, ExportRequest
from kattn_core.tasks.names.predict import spans_by
from kattn_core.text.metrics import macro_f1
from kattn_core.text.sentence import Corpus, Span
from kattn_core.training.finishing import as_code, as_text, card, copy_record, markdown, private_notes, shareable
from kattn_core.training.plan import savable_tokenizer
from kattn_core.training.result import recorded_figures
from kattn_core.training.run_folder import is_free, make_portable, saving_into
from kattn_core.training.type_plan import unlabelled_types

_STRATEGIES = ("simple", "first")
_WITH_RULES = Message(
    "{file} holds {count:,} rule{count:/s}, which anyone with the folder can read. kattn applies them when it tags, "
    "tests or reviews. The pipeline doesn't, and these figures are without them."
)
_EXAMPLE = "김민수는 어제 부산에 갔다."


@study
def export(model: Model, given: Corpus | None, request: ExportRequest, progress: Progress) -> Exported:
    """Its card's figures are from the `given` corpus, or else the sample."""
    folder = user_path(request.out).resolve()
    if not request.out.strip() or not is_free(folder):
        raise InputError("{folder} is not empty. Export to a new or empty folder.", folder=folder)
    corpus = (read_corpus("sample") if given is None else given).select(request.limit)
    check_writable(folder)
    corpus.require_labels()
    model.require_tagging()
    rules, model = model.rules, model.without_rules  # the pipeline has none, and the figures compare the two
    judged, notes = _judged_types(model, corpus, is_chosen=given is not None)
    notes += input_notes(model, corpus, map(model.tokenize, corpus)) if judged else ()
    strategy = "simple" if model.info.subwords == "all" else "first"
    with saving_into(folder) as temporary:
        _save_merged(model, temporary)
        copy_record(model.checkpoint, temporary, folder)
        if rules:
            save_rules(temporary, rules)
            notes += (Message(_WITH_RULES.template, file=RULES_FILE, count=len(rules)),)
        elif model.checkpoint.record.get("rules_hash"):
            notes += (Message("It was trained with rules, which are not in this folder. Give --rules to add them."),)
        figures = _measured(model, temporary, corpus, judged, progress) if judged else {}
        result = Exported(str(folder), model.info.name, strategy, figures, corpus.name, len(corpus), notes)
        private = private_notes(model, corpus) if judged else []
        paragraphs = _paragraphs(model, replace(result, notes=tuple(note for note in notes if note not in private)))
        text = card(folder, model.checkpoint.base, model.checkpoint.record, paragraphs, "library_name: transformers")
        (temporary / "README.md").write_text(text, encoding="utf-8")
    return replace(result, provenance=provenance_of([model, corpus]))


def _judged_types(model: Model, corpus: Corpus, is_chosen: bool) -> tuple[list[str], tuple[Message, ...]]:
    """Those that the corpus labels. The sample may have none of them, which must not stop an export."""
    try:
        unlabelled = unlabelled_types(model.types, corpus)
    except InputError:
        if is_chosen:
            raise
        unlabelled = model.types
    note = Message("These sentences don't label {types}, so no figure covers those.", types=", ".join(unlabelled))
    return [kind for kind in model.types if kind not in unlabelled], (note,) if unlabelled else ()


def _measured(model: Model, folder: Path, corpus: Corpus, types: list[str], progress: Progress) -> dict[str, Interval]:
    """Entity F1 through kattn, and through the pipeline with each strategy."""
    device = str(model.device)
    ways = {"kattn": spans_by(load_model(folder, device=device, subwords=_stated_subwords(model)), corpus, progress)}
    with loading(folder.name):
        tagger = pipeline("token-classification", str(folder), device=device)
    for done, sentence in enumerate(corpus):
        progress(Step(Message("tagging with transformers"), done, len(corpus)))
        for strategy in _STRATEGIES:
            with warnings.catch_warnings(action="ignore"):  # of how it guesses where words start
                entities = tagger(sentence.text, aggregation_strategy=strategy, stride=_stride(model))
            spans = tuple(Span(entity["start"], entity["end"], entity["entity_group"]) for entity in entities)
            ways.setdefault(strategy, []).append(spans)
    return {way: summed(macro_f1, against_labels(corpus, types, spans)[1]).at() for way, spans in ways.items()}


def _save_merged(model: Model, folder: Path) -> None:
    """From the model's files, since the loaded network has kattn's attention, and may be in half precision."""
    checkpoint, body = model.checkpoint, base_of(model.checkpoint)
    with loading(checkpoint.name):
        network = read_tagger(checkpoint, body, read_config(body)[0], probeable=False)[0].network
    set_labels(network.config, model.info.labels)
    weights = network.state_dict()
    if model.crf:
        weights |= {name: value for name, value in stored_weights(body).items() if is_crf(name)}
    network.save_pretrained(folder, state_dict=weights)
    savable_tokenizer(model.answering).save_pretrained(folder)
    make_portable(folder)
    if model.character_head:
        write_head(folder, model.character_head, shareable(read_head_record(checkpoint.folder)))


def _stated_subwords(model: Model) -> str | None:
    """The rule to give when loading the export, if kattn wouldn't find it there by itself."""
    recorded = "first" if model.checkpoint.record.get("recipe", {}).get("first_subwords") else "all"
    return None if model.guessed_subwords or model.info.subwords == recorded else model.info.subwords


def _stride(model: Model) -> int:
    """How far the pipeline's windows overlap. With none given, it cuts a long text short."""
    return model.width // 4


def _paragraphs(model: Model, exported: Exported) -> Iterator[str]:
    name, checkpoint = Path(exported.path).name, model.checkpoint
    source, types = as_code(without_path(recorded_name(checkpoint))), as_text(", ".join(model.types))
    yield f"{source} as one folder that loads with no network. It tags {types}."
    folder, rule = json.dumps(name, ensure_ascii=False), _stated_subwords(model)
    options = f'aggregation_strategy="{exported.strategy}", stride={_stride(model)}'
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
