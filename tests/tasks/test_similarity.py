"""kattn and sentence-transformers get the same folder and the same texts, and must find the same similarity."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
import transformers as hf
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import kattn_core as kattn
from kattn_core import InputError
from kattn_core.base.result import from_stored, to_json, to_stored
from kattn_core.cli.terminal import for_people
from kattn_core.studies.edits.presenter import present as present_edits
from kattn_core.studies.explanation.presenter import present
from kattn_core.studies.explanation.schema import Explanation

QUERY, PASSAGE, OTHER = "어제 부산 날씨가 좋았다.", "오늘 서울 하늘은 맑고 바람이 불었다.", "친구가 대전에 갔다."
PROMPTS = {"query": "질문 a ", "document": "문서 b s "}
MODES = ("cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken")


def saved(folder, family="bert", mode="mean", later=(), include_prompt=True, reading=(), **settings):
    """A tiny model, as sentence-transformers itself saves it."""
    network = modules.Transformer(str(tiny.save(folder / "network", family, hf.AutoModel)), **dict(reading))
    pooling = modules.Pooling(network.get_embedding_dimension(), mode, include_prompt)
    SentenceTransformer(modules=[network, pooling, *later], device="cpu", **settings).save(
        str(folder / "model"), create_model_card=False
    )
    return folder / "model"


def rewrite(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text(encoding="utf-8")) | changes), encoding="utf-8")


def similarity(folder, query, passage):
    theirs = SentenceTransformer(str(folder), device="cpu")
    return float(theirs.similarity(theirs.encode_query(query), theirs.encode_document(passage)))


def assert_same(folder, query=QUERY, passage=PASSAGE, model=None):
    """And for each text, the words' shares add up to what its links do for that similarity."""
    result = kattn.explain(model or kattn.load_model(folder, device="cpu"), query, second=passage, cut=0)
    expected = similarity(folder, query, passage)
    for part in (result, result["first"]):
        assert (part["task"], part["margin"]) == ("similar", pytest.approx(expected, rel=1e-4, abs=1e-5))
        words = sum(word["share"] for word in part["words"])
        assert words == pytest.approx(expected - part["isolated_margin"], rel=1e-3, abs=2e-4)
        assert words == pytest.approx(np.sum(part["heads"]) + part["pooling"], abs=1e-4)
    return result


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("embedder"))


@pytest.fixture(scope="module")
def model(plain):
    return kattn.load_model(plain, device="cpu")


@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize("mode", [*MODES, ("lasttoken", "cls", "mean")])
def test_every_pooling_with_prompts(mode, include_prompt, tmp_path):
    result = assert_same(saved(tmp_path, mode=mode, include_prompt=include_prompt, prompts=PROMPTS))
    assert [word["text"] for word in result["words"]] == PASSAGE.split()
    assert [word["text"] for word in result["first"]["words"]] == QUERY.split()
    assert (result["text"], result["offset"]) == (PASSAGE, 0)
    assert any("“질문 a ” before a query" in note for note in result["notes"])


@pytest.mark.parametrize(
    ("family", "mode"),
    [
        ("roberta", "mean"),
        ("modernbert", "cls"),
        ("distilbert", "max"),
        ("deberta-v2", "mean"),
        ("llama", "lasttoken"),
        ("gpt2", "weightedmean"),
    ],
)
def test_other_families_and_their_tokenizers(family, mode, tmp_path):
    assert_same(saved(tmp_path, family, mode, include_prompt=family != "roberta", prompts=PROMPTS))


@pytest.mark.parametrize("function", ["cosine", "dot", "euclidean", "manhattan"])
def test_dense_layers_normalising_and_the_similarity_function(function, tmp_path):
    later = [
        modules.Dense(32, 24),
        modules.Dropout(),
        modules.Dense(24, 16, False, torch.nn.GELU()),
        modules.Normalize(),
    ]
    assert_same(saved(tmp_path, later=later, similarity_fn_name=function, truncate_dim=12))


@pytest.mark.parametrize("reading", [{"max_seq_length": 9}, {"query_length": 5, "document_length": 8}])
def test_a_long_text_loses_its_end_with_a_warning(reading, tmp_path):
    result = assert_same(saved(tmp_path, reading=reading))
    assert PASSAGE.startswith(result["text"]) and result["text"] != PASSAGE
    assert any("longer than the model reads" in note for note in result["notes"])


def test_an_old_folder_with_flags_lower_casing_and_a_pickled_dense_layer(tmp_path):
    folder = saved(tmp_path, later=[modules.Dense(64, 8)], mode=("cls", "mean"))
    flags = {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True, "pooling_mode_max_tokens": False}
    (folder / "1_Pooling/config.json").write_text(json.dumps({"word_embedding_dimension": 32, **flags}))
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 12, "do_lower_case": true}')
    (folder / "config_sentence_transformers.json").unlink()
    torch.save(modules.Dense(64, 8).state_dict(), folder / "2_Dense/pytorch_model.bin")
    (folder / "2_Dense/model.safetensors").unlink()
    paths = {"Transformer": "0_Transformer", "Pooling": "1_Pooling", "Dense": "2_Dense"}
    (folder / "0_Transformer").mkdir()
    for file in [path for path in folder.iterdir() if path.is_file()]:
        shutil.move(file, folder / "0_Transformer")
    listed = [
        {"name": kind, "path": path, "type": f"sentence_transformers.models.{kind}"} for kind, path in paths.items()
    ]
    (folder / "modules.json").write_text(json.dumps(listed))
    result = assert_same(folder, "A B 부산 날씨")
    assert [word["text"] for word in result["first"]["words"]] == ["A", "B", "부산", "날씨"]


def test_a_prompt_called_passage_or_a_default_one_is_used(tmp_path):
    folder = saved(tmp_path, prompts={"passage": "문서 ", "all": "질문 "}, default_prompt_name="all")
    theirs = SentenceTransformer(str(folder), device="cpu")
    expected = float(theirs.similarity(theirs.encode(QUERY), theirs.encode(PASSAGE, prompt_name="passage")))
    result = kattn.explain(kattn.load_model(folder, device="cpu"), QUERY, second=PASSAGE, cut=0)
    assert result["margin"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "query", "passage"),
    [
        (
            "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
            "부산 가는 기차는?",
            "열차는 일곱 시에 떠난다. ",
        ),
        ("sentence-transformers/all-MiniLM-L6-v2", "When is the Train?", "It leaves Busan at seven. " * 45),
        ("intfloat/e5-small-v2", "query: When is the train?", "passage: It leaves Busan at seven."),
    ],
)
def test_real_checkpoints(name, query, passage, hub_model):
    model = hub_model(name)
    assert_same(model.checkpoint.folder, query, passage, model)


@pytest.mark.parametrize(
    ("later", "named"),
    [
        ([modules.LayerNorm(32)], "LayerNorm"),
        ([modules.Dense(32, 32, use_residual=True)], "use_residual"),
        ([modules.Dense(32, 8, activation_function=torch.nn.Softmax(-1))], "Softmax"),
        ([modules.Dense(32, 32, module_input_name="token_embeddings")], "module_input_name"),
    ],
)
def test_what_kattn_lacks_is_refused_but_its_attention_can_be_studied(later, named, tmp_path):
    model = kattn.load_model(saved(tmp_path, later=later), device="cpu")
    for subject, settings in ((QUERY, {"second": PASSAGE}), ([QUERY], {})):
        with pytest.raises(InputError, match=f"{named}.*which kattn lacks"):
            kattn.explain(model, subject, **settings)
    assert kattn.attend(model, QUERY).weights.shape[:2] == (3, 4)


def test_bad_questions_and_folders_get_one_message(model, plain, tmp_path):
    for settings, named in (({}, "--second"), ({"second": PASSAGE, "answer": "yes"}, "--answer")):
        with pytest.raises(InputError, match=f"compares a query with a passage.*{named}"):
            kattn.explain(model, QUERY, **settings)
    with pytest.raises(InputError, match="It has no passage"):
        kattn.explain(model, [QUERY])
    shutil.copytree(plain, tmp_path / "copy", ignore=shutil.ignore_patterns("1_Pooling"))
    with pytest.raises(InputError, match="1_Pooling"):
        kattn.explain(kattn.load_model(tmp_path / "copy", device="cpu"), QUERY, second=PASSAGE)
    with pytest.raises(InputError, match="no trained head"):  # no pooling is guessed
        kattn.explain(kattn.load_model(plain.parent / "network", device="cpu"), QUERY, second=PASSAGE)


def test_settings_that_dont_fit_together_get_one_message(model, tmp_path):
    with pytest.raises(InputError, match="are both"):
        kattn.explain(model, QUERY, second=PASSAGE, against=PASSAGE)
    misfits = {
        "no room": {"prompts": PROMPTS, "reading": {"max_seq_length": 4}},
        "shapes": {"later": [modules.Dense(31, 8)]},
    }
    for message, settings in misfits.items():
        with pytest.raises(InputError, match=message):
            kattn.explain(kattn.load_model(saved(tmp_path / message, **settings), device="cpu"), QUERY, second=PASSAGE)


def test_blanks_around_a_text_stay_in_it_and_are_not_called_a_cut(tmp_path):
    result = assert_same(saved(tmp_path, prompts=PROMPTS), passage=f" {PASSAGE}\u200b ")
    assert (result["text"], result["offset"]) == (f" {PASSAGE}\u200b ", 0)
    assert not any("longer" in note for note in result["notes"])


def test_isolated_a_text_says_nothing_and_only_mean_pooling_has_links(model, tmp_path):
    results = [kattn.explain(model, QUERY, second=passage, cut=0) for passage in ("부산 날씨", "날씨 서울")]
    assert len(results[0]["tokens"]) == len(results[1]["tokens"]) and results[0]["margin"] != results[1]["margin"]
    assert results[0]["isolated_margin"] == pytest.approx(results[1]["isolated_margin"], abs=1e-6)
    assert abs(results[0]["pooling"]) > 1e-3
    by_first = kattn.load_model(saved(tmp_path, mode="cls"), device="cpu")
    assert kattn.explain(by_first, QUERY, second=PASSAGE, cut=0)["pooling"] == 0


def test_against_another_passage_the_similarities_subtract(model, plain):
    lead = similarity(plain, QUERY, PASSAGE) - similarity(plain, QUERY, OTHER)
    result, alone = (
        kattn.explain(model, QUERY, second=text, against=rival) for text, rival in ((PASSAGE, OTHER), (OTHER, None))
    )
    for part in (result, result["first"], result["other"]):
        assert part["margin"] == pytest.approx(lead, abs=1e-5) and abs(part["residual"]) < 1e-4
    assert (result["against"], result["given"]) == (OTHER, lead > 0)
    assert [word["share"] for word in result["other"]["words"]] == pytest.approx(
        [-word["share"] for word in alone["words"]], abs=1e-5
    )
    shown = for_people(present(result.result))
    assert ("ranks above the other, with" if lead > 0 else "doesn't rank above") in shown
    assert f"{similarity(plain, QUERY, PASSAGE):.3f} to {similarity(plain, QUERY, OTHER):.3f}" in shown
    assert [row["word"] for row in result.result.word_rows() if row["of"] == "other passage"] == OTHER.split()
    assert to_json(from_stored(json.loads(json.dumps(to_stored(result.result))), Explanation)) == to_json(result.result)


def test_an_edit_of_either_text(model, plain, tmp_path):
    for edit, texts in (({"edited": OTHER}, (OTHER, PASSAGE)), ({"edited_second": OTHER}, (QUERY, OTHER))):
        result = kattn.edit(model, QUERY, second=PASSAGE, **edit)
        tried = result["edits"]["own"]
        assert (result["text"], tried["text"], tried["second"]) == (QUERY, *texts)
        assert tried["margin"] == pytest.approx(similarity(plain, *texts), abs=1e-5)
        assert f"Similarity {tried['margin']:+.2f}" in for_people(present_edits(result.result))
    by_first = kattn.load_model(saved(tmp_path, mode="cls"), device="cpu")
    tried = kattn.edit(by_first, QUERY, second=PASSAGE, edited_second=OTHER)["edits"]["own"]
    assert np.sum(tried["heads"]) == pytest.approx(-tried["margin_change"], abs=1e-4)
    assert kattn.edit(by_first, QUERY, second=PASSAGE, edited=OTHER)["edits"]["own"]["heads"] is None


def test_a_table_gives_what_each_pair_gives_alone(model, plain):
    table = pd.DataFrame({"query": [QUERY, QUERY, OTHER], "passage": [PASSAGE, OTHER, QUERY], "label": [5, 1, 0]})
    result = kattn.explain(model, table)
    assert "The pooling has" in for_people(present(result.result))
    assert result["check"] is None and any("label" in note for note in result["notes"])
    for row, (query, passage, _) in zip(result["answers"], table.to_numpy(), strict=True):
        alone = kattn.explain(model, query, second=passage, cut=0)
        assert (row["text"], row["second"], row["is_error"]) == (query, passage, False)
        for in_second, part in ((False, alone["first"]), (True, alone)):
            shares = [word["share"] for word in row["words"] if word["in_second"] == in_second]
            assert shares == pytest.approx([word["share"] for word in part["words"]], abs=1e-4)
    pairs = kattn.edit(model, table.assign(edited_second=PASSAGE))["pairs"]
    assert pairs[0]["margin"] + pairs[0]["margin_change"] == pytest.approx(similarity(plain, QUERY, PASSAGE), abs=1e-5)
