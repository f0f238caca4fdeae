import json
import subprocess
import sys

import numpy as np
import pytest
import tiny

import kattn_core as kattn

pytestmark = pytest.mark.slow


def torchrun(*arguments):
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    done = subprocess.run(
        [*launcher, "-m", "kattn_core", *map(str, arguments), "--device=cpu", "--json"],
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_two_processes_finish_a_shard_and_add_the_placebo_that_a_shard_cannot(tagger, tagger_folder, sample, tmp_path):
    corpus, folder = sample.select(200), tmp_path / "scan"
    with pytest.raises(kattn.InputError, match="A placebo needs the whole scan"):
        kattn.scan(tagger, corpus, shard=(2, 4), placebo=True)
    assert not kattn.scan(tagger, corpus, shard=(2, 4), out=folder).complete
    shards_chunk = (folder / "chunk-000001.parquet").stat()
    result = torchrun("scan", "--data=sample", "--limit=200", "--placebo", "--model", tagger_folder, "--out", folder)
    assert (folder / "chunk-000001.parquet").stat().st_ino == shards_chunk.st_ino
    whole = kattn.scan(tagger, corpus, placebo=True).to_json()
    for part in ("patterns", "placebo"):
        for name, alone in whole[part].items():
            assert result[part][name]["mean"] == alone["mean"]
            np.testing.assert_allclose(result[part][name]["band_low"], alone["band_low"], atol=1e-6)


def test_two_processes_ablate_as_one_does(tagger, tagger_folder, sample):
    result = torchrun("ablate", "--data=sample", "--limit=9", "--model", tagger_folder)
    alone = kattn.ablate(tagger, sample.select(9))
    for key in ("importance", "estimate", "importance_low"):
        np.testing.assert_allclose(result[key], alone[key], atol=1e-5)
    np.testing.assert_allclose(result["sets"][0]["random_rises"], alone["sets"][0]["random_rises"], atol=1e-5)


def test_two_processes_train_as_one_does(base_folder, sample, tmp_path, home):
    data = tiny.inline(tmp_path / "data.txt", sample.select(48))
    recipe = kattn.Recipe(str(base_folder), str(data), str(data), epochs=2, learning_rate=1e-3, dropout=0.0)
    torchrun("train", *recipe.arguments(), "--out", tmp_path / "two")
    kattn.train(recipe, tmp_path / "one", device="cpu")
    one, two = (kattn.attend(kattn.load_model(tmp_path / name), "부산에 갔다.").weights for name in ("one", "two"))
    assert np.abs(one - kattn.attend(kattn.load_model(base_folder), "부산에 갔다.").weights).max() > 1e-3
    np.testing.assert_allclose(one, two, atol=1e-4)
