import json
from pathlib import Path

import planted
import pytest

import kattn_core as kattn


@pytest.mark.parametrize("form", ["inline", "conll", "jsonl"])
def test_a_tagged_file_reads_back_unchanged_and_scores_perfectly(form, fused_tagger, sample, run, tmp_path):
    texts = [sentence.text for sentence in sample.select(30)]
    (tmp_path / "raw.txt").write_text("\n".join(texts), encoding="utf-8")
    code, out, _ = run(f"tag --data raw.txt --keep-paragraphs --out tagged --to {form} --json --model", fused_tagger)
    corpus, result = kattn.read_corpus(tmp_path / "tagged"), json.loads(out)
    assert (code, result["path"], result["sentences"]) == (0, "tagged", 30)
    assert [sentence.text for sentence in corpus] == texts
    assert sum(len(sentence.spans) for sentence in corpus) == result["entities"] > 30
    assert kattn.evaluate(kattn.load_model(fused_tagger), corpus)["entity_f1"] == 1


def test_json_lines_are_doccanos_with_confidences(particle_reader, tmp_path):
    kattn.tag(particle_reader, planted.particle_corpus().select(1), tmp_path / "one.jsonl")
    record = json.loads((tmp_path / "one.jsonl").read_text(encoding="utf-8"))
    [token] = [tagged for tagged in kattn.analyze(particle_reader, record["text"]).tokens if tagged.tag != "O"]
    assert record["label"] == [[7, 9, "LC"]]
    assert record["confidence"] == [pytest.approx(token.confidence, abs=1e-4)]


def test_corrections_to_the_file_under_the_home_folder_are_not_overwritten(run, home):
    path = Path(json.loads(run("tag --data sample --limit 3 --json --model MODEL")[1])["path"])
    path.write_text("corrected", encoding="utf-8")
    code, _, err = run("tag --data sample --limit 3 --model MODEL")
    assert (code, "not as kattn wrote it" in err, path.read_text(encoding="utf-8")) == (2, True, "corrected")


def test_a_stream_that_was_interrupted_goes_on_where_it_stopped(tagger, tmp_path):
    (path := tmp_path / "a.txt").write_text("부산에 갔다.\n" * 600, encoding="utf-8")
    reached = []

    def interrupt(step):
        if step.stage == "tagging" and step.done > 500:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        kattn.tag(tagger, path, tmp_path / "a.jsonl", progress=interrupt)
    result = kattn.tag(tagger, path, tmp_path / "a.jsonl", progress=reached.append)
    assert min(step.done for step in reached if step.stage == "tagging") == 500 and result["sentences"] == 600
