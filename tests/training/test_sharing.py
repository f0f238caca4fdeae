"""A model's folder is for sharing: it holds nothing of its training text, and what it says of itself is true."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
import tiny
import yaml
from markdown_it import MarkdownIt

import kattn_core as kattn
from kattn_core import Corpus, InputError, Recipe, Sentence, Span
from kattn_core.corpora.options import ReadOptions
from kattn_core.dashboard.views.checkpoints import _row
from kattn_core.jobs import asking, queue, worker
from kattn_core.jobs.deleting import deletion_of
from kattn_core.jobs.queue import order_for
from kattn_core.jobs.uploads import keep_upload
from kattn_core.loading import registry
from kattn_core.loading.head_file import HEAD_FILE
from kattn_core.loading.options import ModelOptions
from kattn_core.model.checkpoint import SEEN_NAMES, Checkpoint, name_hashes, sentence_hashes
from kattn_core.store import holdings, storage
from kattn_core.training.recipe import CharacterHeadRequest
from kattn_core.training.result import recorded_figures
from kattn_core.training.splits import hold_out, too_few_note

STORED = Path(__file__).parents[1] / "stored"
RARE = "뷁"  # the tiny tokenizers can't read it, so a note quotes it
BRIEFLY = {"epochs": 0.5, "learning_rate": 1e-9}


def holding(folder, *secrets):
    """The files under `folder` that hold any of them, or hashes."""
    files = filter(Path.is_file, folder.rglob("*"))
    return {
        path.name
        for path in files
        if path.suffix == ".npy" or any(secret.encode() in path.read_bytes() for secret in secrets)
    }


@pytest.fixture
def secret(tmp_path, sample, fused_tagger, home, monkeypatch):
    """A base and labelled files in a folder whose name must not get out."""
    monkeypatch.chdir(tmp_path)
    tiny.edited(fused_tagger, tmp_path / "confidential/start")
    person = Sentence(f"김{RARE}수는 부산에 갔다.", (Span(0, 3, "PS"),))
    tiny.inline(tmp_path / "confidential/train.txt", [*sample.sentences[:16], person])
    tiny.inline(tmp_path / "confidential/dev.txt", [*sample.sentences[16:20], replace(person, text=person.text[:-1])])
    return Recipe("./confidential/start", "confidential/train.txt", str(tmp_path / "confidential/dev.txt"), **BRIEFLY)


@pytest.mark.parametrize("rank", [0, 2])
def test_no_folder_holds_its_training_text_or_a_path(rank, secret, run, tmp_path, home):
    result = kattn.train(replace(secret, lora_rank=rank, character_head="yes"), "trained", device="cpu")
    files = f"--data {secret.data} --eval-data {secret.eval_data}"
    assert run(f"fit-characters --model ./trained --out ./copy {files}")[0] == 0
    assert run(f"export --model ./copy --out exported --data {secret.eval_data}")[0] == 0
    assert any(RARE in note for note in result["notes"]) and "seen" in result["breakdown"]
    training = kattn.read_corpus(secret.data)
    for name in ("trained", "copy", "exported"):
        needed_to_load = {"adapter_config.json"} if rank and name != "exported" else set()
        assert holding(tmp_path / name, "confidential", str(tmp_path), RARE) == needed_to_load
        assert "base_model" not in (tmp_path / name / "README.md").read_text(encoding="utf-8")
        checkpoint = Checkpoint(name, tmp_path / name)
        assert (checkpoint.trained_on(training), checkpoint.base) == (17, str(tmp_path / "confidential/start"))
        assert set(name_hashes(training)) <= set(checkpoint.seen(SEEN_NAMES))
    shutil.rmtree(home)  # as on another machine
    assert (checkpoint.trained_on(training), checkpoint.seen(SEEN_NAMES), checkpoint.base) == (0, None, None)
    assert (registry.tuned_from(checkpoint), registry.relatives("exported")) == ("start", [])
    assert kattn.load_model("exported").character_head


@pytest.mark.parametrize("deleted", ["upload", "model"])
def test_the_record_of_its_names_goes_with_the_upload_or_the_model(deleted, secret, tmp_path, home):
    source = keep_upload([("train.txt", Path(secret.data).read_bytes())], ReadOptions())
    holdings.give([source], "ann")
    recipe = replace(secret, data=source, eval_data=source, character_head="no")
    asking.ask("ann", "train", "train.txt", order_for(recipe), "train")
    worker.run(job := queue.claim("train"), psutil.Process(), ModelOptions())
    name, training = queue.get(job.id).result().name, kattn.read_corpus(secret.data)
    assert registry.readable(name).trained_on(training) == 17
    shutil.copy(STORED / "version-2/models/exact" / SEEN_NAMES, home / "models" / name)  # as older ones have it
    deletion_of([source if deleted == "upload" else f"model:{name}"], "ann").carry_out()
    assert list(home.rglob("*.npy")) == []
    assert deleted == "model" or kattn.load_model(name).checkpoint.trained_on(training) == 0


def test_a_visitors_character_head_goes_onto_a_copy_of_her_own(tagger_folder, home):
    def files(name):
        return {path.name: path.read_bytes() for path in (home / "models" / name).iterdir()}

    def fitted_by(person, model, limit):
        request = CharacterHeadRequest(data="sample", limit=limit)
        asking.ask(person, "fit-characters", "", order_for(request, model), "characters")
        worker.run(job := queue.claim("characters"), psutil.Process(), ModelOptions())
        return queue.get(job.id).result().name

    tiny.edited(tagger_folder, home / "models/owners")
    owners = files("owners")
    anns = files(of_ann := fitted_by("ann", "owners", 20))
    of_bob = fitted_by("bob", of_ann, 21)
    assert (files("owners"), files(of_ann)) == (owners, anns) and HEAD_FILE in anns
    assert [holdings.holders(f"model:{name}") for name in ("owners", of_ann, of_bob)] == [set(), {"ann"}, {"bob"}]
    asking.ask(holdings.OWNER, "fit-characters", "", order_for(CharacterHeadRequest(), "owners"), "characters")
    assert worker._request_of(queue.claim("characters")).out is None


def test_an_older_folder_is_exported_without_its_hashes_and_paths(sample, tmp_path, home):
    older = kattn.load_model(shutil.copytree(STORED / "version-2/models/exact", tmp_path / "older"))
    assert holding(tmp_path / "older", "/data/models") > {"kattn.json", "README.md", SEEN_NAMES}
    kattn.export(older, tmp_path / "exported", sample.select(2))
    kattn.fit_characters(older, sample.select(80), out=tmp_path / "copy")
    assert holding(tmp_path / "exported", "/data/models") == set()
    assert holding(tmp_path / "copy", "/data/models") == set()
    exported = kattn.load_model(tmp_path / "exported").checkpoint
    assert exported.trained_on(sample) == older.checkpoint.trained_on(sample) == 57


def test_a_files_name_stays_text_in_a_card(base_folder, sample, tmp_path, home):
    name = "a`<img src=x>[b](c)*d*|\n```\n# e.txt"
    corpus = Corpus(name, sample.sentences[:20])
    kattn.train(Recipe(str(base_folder), "a", **BRIEFLY), tmp_path / "out", device="cpu", read=lambda _: corpus)
    kattn.export(kattn.load_model(tmp_path / "out"), tmp_path / "exported", corpus)
    for folder in ("out", "exported"):
        _, front, card = (tmp_path / folder / "README.md").read_text(encoding="utf-8").split("---\n", 2)
        page = MarkdownIt().render(card)
        assert yaml.safe_load(front)["pipeline_tag"] and "&lt;img src=x&gt;[b](c)*d*|" in page
        assert [page.count(tag) for tag in ("<img", "<a ", "<em>", "<h1>")] == [0, 0, 0, 1]


def test_a_run_goes_by_the_content_of_its_files(secret, sample, tmp_path):
    first = kattn.train(secret, "out", device="cpu")
    moved = replace(secret, data=str(shutil.copy(secret.data, "renamed.txt")))
    assert kattn.train(moved, "out", device="cpu")["entity_f1"] == first["entity_f1"]
    tiny.inline(Path(secret.eval_data), sample.sentences[30:33])
    with pytest.raises(InputError, match="another eval_data"):
        kattn.train(secret, "out", device="cpu")


def test_a_model_is_trained_though_nothing_can_be_kept_in_the_home(secret, home, monkeypatch):
    home.write_text("not a folder", encoding="utf-8")
    assert not storage.home_has_room()
    result = kattn.train(replace(secret, character_head="yes", out="out"), device="cpu")
    assert kattn.load_model("./out").character_head and "KATTN_HOME can't be written to" in result["notes"][-1]


def test_a_score_on_the_training_data_is_never_the_models_figure(tagger, bert, sample, tmp_path):
    on_training, other = recorded_figures(tagger.checkpoint), kattn.evaluate(bert, sample.select(40)).result
    name = str(tagger.checkpoint.folder)
    assert _row(name, "mine", [on_training])["Entity F1, macro"] == "tested only on its training data"
    assert _row(name, "mine", [on_training, other])["Entity F1, macro"].startswith(f"{other.entity_f1:.3f}")
    kattn.export(tagger, tmp_path, sample.select(2))
    assert "After its training" not in (tmp_path / "README.md").read_text(encoding="utf-8")
    assert recorded_figures(Checkpoint("exported", tmp_path)).is_flattered


def test_the_methods_say_what_was_fitted_and_on_what_it_was_tested(bert, sample, tmp_path, home):
    few, others = sample.select(20), Corpus("others", sample.sentences[20:24])
    honest, flattered = (
        kattn.fit_characters(bert, sample, eval_data=tested, limit=20, out=tmp_path / tested.name).methods()
        for tested in (others, few)
    )
    assert "We fitted a head" in honest and "held-out sentences" in honest and "fine-tuned" not in honest
    assert f"Of sample (training) we took the first 20 of {len(sample)} sentences" in honest
    assert "100.0% of the sentences measured were in" in flattered and "held-out" not in flattered
    recipe = Recipe(str(bert.checkpoint.folder), "sample", limit=20, character_head="no", **BRIEFLY)
    tuned = kattn.train(recipe, tmp_path / "tuned", device="cpu").methods()
    assert tuned.startswith("We fine-tuned the model to tag entities. We tested it on held-out sentences.")


def test_an_added_type_does_not_count_on_older_labels(tagger, sample, tmp_path, home):
    jobs = Corpus(
        "jobs", tuple(Sentence(row.text, (Span(0, row.text.index(" "), "JOB"),)) for row in sample.select(40))
    )
    recipe = Recipe(str(tagger.checkpoint.folder), "a", lora_rank=0, learning_rate=5e-3, epochs=20, character_head="no")
    added = kattn.load_model(kattn.train(recipe, tmp_path / "out", device="cpu", read=lambda _: jobs)["path"])
    older, newer = kattn.evaluate(added, sample), kattn.evaluate(added, jobs)
    assert "JOB" in set(kattn.tag(added, sample.select(30))["type"])
    assert older["entity_f1"] == pytest.approx(sum(older["types"][kind]["f1"] for kind in sample.types) / 6)
    assert newer["entity_f1"] == pytest.approx(newer["types"]["JOB"]["f1"])
    assert not recorded_figures(added.checkpoint).is_flattered  # its base had seen the sentences, but no JOB
    assert json.loads((tmp_path / "out/kattn.json").read_text(encoding="utf-8"))["added_types"] == ["JOB"]


def test_a_small_review_is_told_before_the_run_how_many_more_would_do(tagger_folder, tmp_path, home):
    def reviewed(count):
        spans = (Span(0, 2, "PS"), Span(4, 6, "LC"))
        return Corpus("review", tuple(Sentence(f"민수는 부산에 {number}번 갔다.", spans) for number in range(count)))

    def stop(step):
        if step.stage == "training":
            raise InterruptedError(*step.notes)

    with pytest.raises(InterruptedError, match="104 in all. About 8 more sentences"):
        kattn.train(Recipe(str(tagger_folder), "a"), device="cpu", read=lambda _: reviewed(52), progress=stop)
    assert len(hold_out(reviewed(60), 42, to_compare=True).held_out) == 15 and not too_few_note(60, 120, True)


def test_once_there_are_that_many_names_every_seed_holds_out_enough(sample):
    corpus = next(part for count in range(1, 200) if names_in(part := sample.select(count)) >= 120)
    assert min(names_in(hold_out(corpus, seed, to_compare=True).held_out) for seed in range(50)) >= 30


def test_a_second_round_holds_out_what_the_first_did_not_train_on(sample):
    first, both = sample.select(80), sample.select(160)
    held_out = hold_out(both, 42, to_compare=True, seen=sentence_hashes(first)).held_out
    assert names_in(held_out) >= 30 and not set(held_out) & set(first)
    assert set(hold_out(both, 42, to_compare=True).held_out) & set(first)


def names_in(corpus):
    return sum(len(sentence.spans) for sentence in corpus)
