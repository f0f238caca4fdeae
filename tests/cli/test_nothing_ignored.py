"""No flag or keyword does nothing in silence."""

import pytest

import kattn_core as kattn
from kattn_core.cli.main import main


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("intervene 부산에 --heads 1.0", "--heads does nothing without --cut"),
        ("intervene 부산에 --silence 1.0 --layers 0-1", "--layers does nothing without --cut"),
        ("intervene 부산에 --cut cohesion --min-distance 3", "--min-distance does nothing without the dependency"),
        ("ablate --data sample --heads 1.0", "--heads does nothing without --parts knockout"),
        ("ablate --data sample --parts exact --layers 0", "--layers does nothing without --parts knockout"),
        ("ablate --data sample --parts exact --top 2", "--top does nothing without --parts sets"),
        ("ablate --data sample --parts knockout --baseline word", "--baseline does nothing in a knockout alone"),
        ("ablate --data sample --parts knockout --saved scan", "--saved does nothing in a knockout alone"),
        ("eval --data sample --sort-errors name", "--sort-errors does nothing without --errors"),
        ("eval --data sample --keep-paragraphs", "--keep-paragraphs does nothing"),
        ("eval --data sample --limit 3 --seed 2", "--seed does nothing without --sample"),
        ("train --data sample --keep-paragraphs", "--keep-paragraphs does nothing"),
        ("fit-characters --data sample --tagging tokens", "--tagging does nothing"),
        ("data sample --seed 2", "--seed does nothing without --sample"),
        ("labels --data sample --labels klue-hub", "--labels does nothing"),
        ("compare --text 부산에 --data sample", "--data does nothing when a text is given"),
        ("compare --text 부산에 --limit 3", "--limit does nothing when a text is given"),
        ("compare --text 부산에 --encoding cp949", "--encoding does nothing when a text is given"),
        ("scan --saved scan --tagging tokens", "--tagging does nothing with --saved"),
        ("scan --saved scan --out other", "--out does nothing with --saved"),
        ("claims --saved scan --format text", "--format does nothing with --saved"),
        ("eval --data sample --data other.tsv", "--data was given twice"),
        ("app --port 8001 --port 8002", "--port was given twice"),
        ("scan --data sample --slice type=PS --slice type=LC", "type is given twice"),
        ("eval --data sample --type-map PS=A,PS=B", "PS is given twice"),
        ("scan --data sample --csv=", "--csv is empty"),
    ],
)
def test_an_idle_flag_is_refused_before_anything_is_loaded(line, said, capsys):
    assert main(line.split()) == 2
    assert said in capsys.readouterr().err


def test_an_idle_keyword_is_refused(bert, sample, base_folder, tmp_path):
    few = sample.select(2)
    unlabelled = kattn.Corpus("plain", tuple(kattn.Sentence(row.text) for row in few))
    for call in (
        lambda: kattn.intervene(bert, "부산에", cut_in=[(1, 0)]),
        lambda: kattn.ablate(bert, few, layers=[range(1)]),
        lambda: kattn.ablate(bert, unlabelled, type_map={"PS": "PER"}),
        lambda: kattn.evaluate(bert, few, sort_errors="name"),
        lambda: kattn.read_corpus("sample", limit=3, seed=1),
        lambda: kattn.train(kattn.Recipe(str(base_folder), "sample", lora_alpha=8), tmp_path / "out", device="cpu"),
    ):
        with pytest.raises(kattn.InputError, match="does nothing"):
            call()


def test_the_same_flags_are_taken_where_they_count(bert):
    model = ["--model", str(bert.checkpoint.folder)]
    assert main(["intervene", "부산에", "--cut", "dependency", "--heads", "1.0", "--min-distance", "3", *model]) == 0
    assert main(["compare", "--text", "부산에", "--keep-paragraphs", "--other", model[1], *model]) == 0
    assert main(["data", "sample", "--sample", "2", "--seed", "2"]) == 0


def test_a_label_order_for_a_model_that_does_not_tag_is_noted(base_folder):
    assert "no label order" in kattn.load_model(base_folder, labels="klue-hub").notes[0]
