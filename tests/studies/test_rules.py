"""Rules in each study that takes them, and in none that is about the model."""

import csv
import json
import shutil
from pathlib import Path

import psutil
import pytest
from seqeval.metrics import f1_score

import kattn_core as kattn
from kattn_core import Corpus, InputError, Recipe, Sentence, Span
from kattn_core.cli.terminal import for_people
from kattn_core.evaluation.presenter import present
from kattn_core.jobs import asking, queue, worker
from kattn_core.jobs.deleting import deletion_of
from kattn_core.jobs.uploads import AS_RULES, keep_upload
from kattn_core.loading import registry
from kattn_core.loading.options import ModelOptions
from kattn_core.store import holdings
from kattn_core.studies.tagging.schema import TaggingRequest

TEXT = "2003나8816 판결은 한빛은행이 받았다."
RULES = "text,shape,regex,type\n,1999나1,,CASE\n한빛은행,,,ORG\n,,판결|받았다,O\n"
WANTED = [("2003나8816", "CASE", "rule"), ("한빛은행", "OG", "rule")]
STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def rules(tmp_path):
    (tmp_path / "rules.csv").write_text(RULES, encoding="utf-8")
    return tmp_path / "rules.csv"


def by_rule(names, text="text"):
    return [(name[text], name["type"], name["given_by"]) for name in names if name["given_by"] == "rule"]


def test_each_tagged_name_says_who_gave_it(run, rules, tmp_path, tagger, sample):
    plain = sample.sentences[0].text
    (tmp_path / "in.txt").write_text(f"<b>{TEXT[:4]}</b>{TEXT[4:]}\n{plain}\n", encoding="utf-8")
    code, out, _ = run("tag --model MODEL --data in.txt --rules rules.csv --out names.csv --json --methods")
    result = json.loads(out)
    assert code == 0 and by_rule(result["first"][0]["entities"]) == WANTED
    assert "Applied 3 rules from rules.csv" in result["methods"] and "lacks: CASE" in " ".join(result["notes"])
    rows = list(csv.DictReader((tmp_path / "names.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert by_rule(rows, "name") == WANTED and (rows[0]["start"], rows[0]["end"]) == ("3", "16")
    own = kattn.tag(tagger, plain)
    assert "given_by" not in own and len(own)
    assert [(row["name"], row["given_by"]) for row in rows if row["row"] == "1"] == [(n, "model") for n in own["name"]]
    assert by_rule(kattn.tag(tagger, TEXT, rules=rules).to_dict("records"), "name") == WANTED

    run("tag --model MODEL --data in.txt --rules rules.csv --out tagged.jsonl")
    record = json.loads((tmp_path / "tagged.jsonl").read_text(encoding="utf-8").splitlines()[0])
    assert len(record["given_by"]) == len(record["label"]) and record["given_by"].count("rule") == 2
    assert "CASE" in kattn.read_corpus(tmp_path / "tagged.jsonl").types
    assert run("tag --model MODEL --data in.txt --rules rules.csv --out rules.csv")[0] == 2
    assert rules.read_text(encoding="utf-8") == RULES


def tags(text, spans):
    row = ["O"] * len(text)
    for start, end, kind in spans:
        row[start:end] = [f"B-{kind}"] + [f"I-{kind}"] * (end - start - 1)
    return row


def test_a_test_says_what_each_rule_fixed_and_broke(tagger, sample, tmp_path):
    texts = [sentence.text for sentence in sample][:60]
    found = kattn.tag(tagger, texts, keep_paragraphs=True)
    is_alone = found["name"].map(lambda name: name.isalpha() and sum(text.count(name) for text in texts) == 1)
    whole = [row for row in found[is_alone].itertuples() if f" {row.name} " in f" {texts[row.row]}"]
    wrong, right, same = whole[:3]
    # The labels are the model's own, but for one name.
    found.loc[wrong.Index, "type"] = "JOB"
    gold = [
        tuple(Span(name.start, name.end, name.type) for name in found[found["row"] == row].itertuples())
        for row in range(len(texts))
    ]
    corpus = Corpus("own", tuple(map(Sentence, texts, gold)))
    listed = f"text,type\n{wrong.name},JOB\n{right.name},O\n{same.name},{same.type}\n없는말,OG\n"
    (path := tmp_path / "rules.csv").write_text(listed, encoding="utf-8")
    result = kattn.evaluate(tagger, corpus, rules=path, errors=True, empty_rows="keep")
    effects = {rule["pattern"]: (rule["matches"], rule["fixed"], rule["broke"]) for rule in result["rules"]}
    assert effects == {wrong.name: (1, 1, 0), right.name: (1, 0, 1), same.name: (1, 0, 0)}
    assert [rule["broke_in"] for rule in result["rules"] if rule["broke"]] == [texts[right.row]]
    assert "fixed 1 place, and broke 1" in for_people(present(result.result))
    assert [(error["rule"]["pattern"], error["confidence"]) for error in result["errors"]] == [(right.name, None)]

    wanted = [tags(text, [(s.start, s.end, s.type) for s in spans]) for text, spans in zip(texts, gold, strict=True)]
    for given, figure in ((path, result["micro_f1"]), (None, result["without_rules"]["figures"]["micro_f1"]["value"])):
        names = kattn.tag(tagger, texts, keep_paragraphs=True, rules=given)
        spans = (names[names["row"] == row][["start", "end", "type"]].values for row in range(len(texts)))
        assert figure == pytest.approx(f1_score(wanted, list(map(tags, texts, spans))))
    with pytest.raises(InputError, match="study of the model alone"):
        kattn.evaluate(tagger, corpus, rules=path, ablate="0.0")


def test_a_review_starts_from_the_ruled_names_and_disputes_labels_against_them(tagger, rules):
    [sentence] = kattn.review(tagger, Corpus("raw", (Sentence(TEXT),)), rules=rules)["sentences"]
    assert by_rule(sentence["predicted"]) == WANTED
    labelled = Corpus("labelled", (Sentence(TEXT, (Span(0, 9, "CASE"), Span(14, 16, "OG"))),))
    [sentence] = kattn.review(tagger, labelled, rules=rules)["sentences"]
    assert by_rule(name for each in sentence["disagreements"] for name in each["predicted"]) == WANTED[1:]


def test_rules_travel_with_an_export_and_leave_its_attention_alone(tagger, rules, sample, tmp_path):
    few = sample.select(5)
    kattn.export(tagger, tmp_path / "plain", few)
    assert not [path for path in (tmp_path / "plain").iterdir() if "rules" in path.name]
    kattn.export(tagger, tmp_path / "ruled", few, rules=rules)
    rules.unlink()
    exported, plain = kattn.load_model(tmp_path / "ruled"), kattn.load_model(tmp_path / "plain")
    assert by_rule(kattn.tag(exported, TEXT).to_dict("records"), "name") == WANTED
    assert kattn.evaluate(exported, few)["without_rules"] and not kattn.evaluate(exported, few, ablate="0.0")["rules"]
    assert kattn.analyze(exported, TEXT)["entities"] == kattn.analyze(plain, TEXT)["entities"]
    card = (tmp_path / "ruled/README.md").read_text(encoding="utf-8")
    assert "holds 3 rules" in card and "한빛" not in card

    rules.write_text("text,type\n한빛은행,LC\n", encoding="utf-8")
    names = kattn.tag(exported, TEXT, rules=rules).to_dict("records")
    assert by_rule(names, "name") == [WANTED[0], ("한빛은행", "LC", "rule")]


def test_an_exports_stored_rules_open_and_damage_is_named(tagger_folder, tmp_path):
    folder = shutil.copytree(tagger_folder, tmp_path / "model")
    shutil.copy(STORED / "rules-1/kattn-rules.json", folder)
    model = kattn.load_model(folder)
    assert by_rule(kattn.tag(model, TEXT).to_dict("records"), "name") == WANTED
    for content, said in (('{"version": 1, "rules": [3]}', "damaged"), ('{"version": 9}', "Upgrade kattn")):
        (folder / "kattn-rules.json").write_text(content, encoding="utf-8")
        with pytest.raises(InputError, match=said):
            kattn.tag(model, TEXT)


def test_a_model_trained_with_rules_holds_none_of_them_and_other_rules_are_another_run(tagger_folder, sample, rules):
    rules.write_text("regex,type\n비밀회사|다(?=\\.$),END\n", encoding="utf-8")
    recipe = Recipe(base=str(tagger_folder), data="a", limit=40, epochs=1, rules=rules, character_head="no")
    result = kattn.train(recipe, rules.parent / "out", device="cpu", read=lambda _: sample)
    model = kattn.load_model(result["path"])
    assert "END" in model.types and model.checkpoint.record["recipe"]["rules"] == "rules.csv"
    held = b"".join(path.read_bytes() for path in Path(result["path"]).rglob("*") if path.is_file())
    assert "비밀회사".encode() not in held and str(rules).encode() not in held
    assert "trained with rules" in " ".join(kattn.export(model, rules.parent / "export", sample.select(3))["notes"])
    rules.write_text("regex,type\n다른회사|다(?=\\.$),END\n", encoding="utf-8")
    with pytest.raises(InputError, match="another rules"):
        kattn.train(recipe, result["path"], device="cpu", read=lambda _: sample)


def test_a_job_reads_rules_only_from_an_upload_and_goes_with_it(home, tagger_folder, rules):
    def finished(source):
        order = queue.order_for(TaggingRequest(rules=source), registry.add(str(tagger_folder)), data="sample", sample=3)
        asking.ask("ann", "tag", "tagging", order, "short")
        worker.run(job := queue.claim("short"), psutil.Process(), ModelOptions(device="cpu"))
        return queue.get(job.id)

    assert "doesn't have that file" in finished(str(rules)).error
    upload = keep_upload([("rules.csv", "regex,type\n다(?=\\.),비밀\n".encode())], AS_RULES)
    holdings.give([upload], "ann")
    job = finished(upload)
    assert job.result().types["비밀"] and holdings.seen_by("bob", [upload, job.thing]) == []
    deletion_of([upload], "ann").carry_out()
    assert not [path for path in home.rglob("*") if path.is_file() and "비밀".encode() in path.read_bytes()]
