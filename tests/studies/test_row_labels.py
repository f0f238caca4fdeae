"""A table's labels mean what their format says, and a row is filed only under what the model gives it."""

import json
from pathlib import Path

import pandas as pd
import pytest
import tiny
import torch
import transformers as hf
from datasets import ClassLabel, Dataset

import kattn_core as kattn
from kattn_core import InputError
from kattn_core.base.result import from_stored, to_stored

GOOD, DULL, LONG = "어제 부산 날씨가 좋았다.", "오늘 서울 하늘은 흐리다.", "바람이 불었다."


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    """A classifier whose logits are all but fixed."""

    def load(logits, problem_type=None, kind="wordpiece"):
        head, source = hf.AutoModelForSequenceClassification, tiny.tokenizer(kind)
        folder = tiny.save(tmp_path_factory.mktemp("class"), "bert", head, len(logits), source=source)
        network = head.from_pretrained(folder)
        network.config.update({"id2label": dict(enumerate(logits)), "problem_type": problem_type})
        network.config.label2id = {name: number for number, name in enumerate(logits)}
        with torch.no_grad():
            network.classifier.weight /= 100
            network.classifier.bias[:] = torch.tensor(list(logits.values()))
        network.save_pretrained(folder := tmp_path_factory.mktemp("fixed"))
        source.save_pretrained(folder)
        return kattn.load_model(folder, device="cpu")

    return load


@pytest.fixture(scope="module")
def positive(fixed):
    return fixed({"NEGATIVE": -3.0, "POSITIVE": 3.0})


def explained(model, rows, **settings):
    return kattn.explain(model, rows, cut=0, **settings).to_json()


def verdicts(result):
    return [(row["label"], row["is_error"]) for row in result["answers"]]


def saved(tmp_path, rows):
    path = tmp_path / "rows.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    return path


def with_class_names(tmp_path, names):
    rows = Dataset.from_dict({"text": [GOOD, DULL], "label": [0, 1]}).cast_column("label", ClassLabel(names=names))
    rows.to_parquet(tmp_path / "rows.parquet")
    return tmp_path / "rows.parquet"


@pytest.mark.parametrize("names", [["positive", "negative"], ["pos", "neg"]])
def test_a_files_own_class_names_count_and_its_numbers_dont(positive, tmp_path, names):
    assert verdicts(explained(positive, with_class_names(tmp_path, names))) == [("POSITIVE", False), ("NEGATIVE", True)]


def test_class_names_that_the_model_lacks_must_be_matched(positive, fixed, tmp_path):
    path = with_class_names(tmp_path, ["긍정", "부정"])
    with pytest.raises(InputError, match="'긍정'.*'NEGATIVE', 'POSITIVE'.*--type-map"):
        explained(positive, path)
    result = explained(positive, path, type_map="긍정=POSITIVE,부정=NEGATIVE")
    assert verdicts(result) == [("POSITIVE", False), ("NEGATIVE", True)]
    unnamed = fixed({"LABEL_0": 3.0, "LABEL_1": -3.0})
    assert verdicts(explained(unnamed, path)) == [("LABEL_0", False), ("LABEL_1", True)]


PRODIGY = {"_input_hash": 1, "_task_hash": 2, "_view_id": "classification"}
RIGHT, WRONG, NONE = ("POSITIVE", False), ("NEGATIVE", True), (None, False)
LAYOUTS = {
    "snli": ([{"gold_label": "negative"}, {"gold_label": "positive"}, {"gold_label": "-"}], [WRONG, RIGHT, NONE]),
    "no gold": ([{"label": 1}, {"label": -1}, {"label": 0}], [RIGHT, NONE, WRONG]),
    "doccano": ([{"label": ["POSITIVE"]}, {"label": ["NEGATIVE"]}, {"label": []}], [RIGHT, WRONG, NONE]),
    "prodigy": (
        [{"label": "NEGATIVE", "answer": answer} | PRODIGY for answer in ("accept", "reject", "ignore")],
        [WRONG, NONE, NONE],
    ),
    "prodigy's choices": ([{"accept": ["POSITIVE"], "answer": "accept"} | PRODIGY], [RIGHT]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_labels_by_their_formats_definition(positive, tmp_path, layout):
    labels, wanted = LAYOUTS[layout]
    result = explained(positive, saved(tmp_path, [{"text": GOOD} | label for label in labels]))
    assert verdicts(result) == wanted and not any("not read" in note for note in result["notes"])


def test_any_other_column_is_the_label_only_when_named(positive):
    rows = pd.DataFrame({"text": [GOOD, DULL], "감정": [1, 0]})
    result = explained(positive, rows)
    assert verdicts(result) == [NONE, NONE] and any("not read" in note and "감정" in note for note in result["notes"])
    assert verdicts(explained(positive, rows, label_column="감정")) == [RIGHT, WRONG]
    with pytest.raises(InputError, match="no column '기분'.*'감정'"):
        explained(positive, rows, label_column="기분")


def test_a_limit_counts_rows_and_no_note_is_false(positive, run):
    rows = (
        f'id\tdocument\tsentence2\tlabel\n1\t"{GOOD}\n{LONG}"\t{LONG}\t1\n2\t{DULL}\t{LONG}\t0\n3\t{DULL}\t{LONG}\t0\n'
    )
    Path("rows.tsv").write_text(rows, encoding="utf-8")
    limited = json.loads(run("explain --data rows.tsv --limit 2 --cut 0 --json --model", positive.checkpoint.folder)[1])
    assert verdicts(limited) == [RIGHT, WRONG] and limited["answers"][0]["text"] == f"{GOOD}\n{LONG}"
    for result in (limited, explained(positive, kattn.read_corpus("rows.tsv"))):
        assert not any("not read" in note or "Split" in note for note in result["notes"])


def test_a_column_of_edits_is_not_called_unread(positive, tmp_path):
    notes = kattn.edit(positive, saved(tmp_path, [{"text": f"{GOOD} {LONG}", "edited": DULL}]))["notes"]
    assert not any("not read" in note or "Split" in note for note in notes)


def test_a_row_of_emoji_is_left_out_with_a_warning(positive):
    result = explained(positive, pd.DataFrame({"text": [GOOD, "😀😀", DULL], "label": [1, 1, 0]}))
    assert [row["sentence"] for row in result["answers"]] == [0, 2] and verdicts(result) == [RIGHT, WRONG]
    assert any("Left out 1 row" in note and "😀😀" in note for note in result["notes"])


@pytest.mark.parametrize("labels", [[[1, 1, 0], [0, 0, 1]], ["[1, 1, 0]", "[0, 0, 1]"], [["taste", "price"], [2]]])
def test_independent_labels(fixed, labels):
    model = fixed({"taste": 3.0, "price": 2.0, "staff": -3.0}, "multi_label_classification")
    result = explained(model, pd.DataFrame({"text": [GOOD, DULL], "labels": labels}))
    assert verdicts(result) == [("taste, price", False), ("staff", True)]
    assert result["answers"][0]["given"] == ["taste", "price"] and list(result["types"]) == ["taste"]


def test_a_row_that_gets_no_label_is_filed_under_none(fixed):
    model = fixed({"taste": -1.0, "price": -2.0, "staff": -3.0}, "multi_label_classification")
    result = explained(model, pd.DataFrame({"text": [GOOD, DULL], "labels": [[0, 0, 0], [1, 0, 0]]}))
    assert verdicts(result) == [("–", False), ("taste", True)] and result["answers"][0]["answer"] == "not taste"
    assert result["types"] == result["class_words"] == {}


def test_a_page_gets_back_the_answers_that_a_job_stored(positive):
    result = kattn.explain(positive, pd.DataFrame({"text": [GOOD], "label": [0]}), cut=0).result
    (answer,) = from_stored(json.loads(json.dumps(to_stored(result))), type(result)).answers
    assert (answer.answer, answer.rival, answer.is_error) == ("POSITIVE", "NEGATIVE", True)


def test_scores_are_no_classes(fixed, run):
    model, rows = fixed({"LABEL_0": 2.5}), pd.DataFrame({"text": [GOOD, DULL], "label": ["4.8", "0.2"]})
    answer = kattn.explain(model, rows, cut=0)
    assert [(row["target_score"], row["is_error"]) for row in answer["answers"]] == [(4.8, False), (0.2, False)]
    Path("rows.csv").write_text(rows.to_csv(index=False), encoding="utf-8")
    printed = " ".join(run("explain --data rows.csv --cut 0 --model", model.checkpoint.folder)[1].split())
    assert "2.30 from the rows' own" in printed and "differ from their label" not in printed
    with pytest.raises(InputError, match="'좋음' is not a number"):
        explained(model, rows.assign(label="좋음"))


def test_any_of_a_questions_answers_is_right(tmp_path):
    folder = tiny.save(tmp_path / "model", "bert", hf.AutoModelForQuestionAnswering, 2)
    model = kattn.load_model(folder, device="cpu")
    own = kattn.explain(model, GOOD, second=DULL, cut=0)["answer"]
    answers = [[{"text": "바다", "answer_start": 0}, {"text": f"{own}!", "answer_start": 0}], [{"text": "바다"}], []]
    questions = [{"id": str(number), "question": GOOD, "answers": each} for number, each in enumerate(answers)]
    result = explained(model, saved(tmp_path, [{"data": [{"paragraphs": [{"context": DULL, "qas": questions}]}]}]))
    assert verdicts(result) == [(f"{own}!", False), ("바다", True), ("no answer", own != "no answer")]
    as_on_the_hub = [{"question": GOOD, "context": DULL, "answers": {"text": [own], "answer_start": [0]}}]
    assert verdicts(explained(model, as_on_the_hub)) == [(own, False)]


def test_the_shared_tables(shared, hub_model, fixed):
    def rows(model, name):
        return explained(model, shared / "inputs/tables" / name)

    sst = hub_model("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    errors = {
        "classlabel.parquet": [False] * 3,
        "gold-label.tsv": [True, False],
        "no-gold.jsonl": [False] * 3,
        "doccano-classes.jsonl": [False, True],
        "prodigy-classes.jsonl": [False] * 3,
        "false-notes.tsv": [False, False],
    }
    assert {name: [is_error for _, is_error in verdicts(rows(sst, name))] for name in errors} == errors
    scores = rows(hub_model("cross-encoder/ms-marco-MiniLM-L6-v2"), "scores.csv")
    assert [row["target_score"] for row in scores["answers"]] == [4.8, 0.2]
    several = rows(fixed({"a": 3.0, "b": 2.0, "c": -3.0}, "multi_label_classification", "bytes"), "multi-label.jsonl")
    assert verdicts(several) == [("a, b", False), ("c", True)]
    squad = rows(hub_model("distilbert/distilbert-base-cased-distilled-squad"), "squad.json")
    assert [(row["answer"], row["is_error"]) for row in squad["answers"]] == [("Mina", False), ("Friday", False)]
