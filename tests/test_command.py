import json
import subprocess
import sys

import numpy as np
import pytest
import tiny

import kattn_core as kattn
from kattn_core.cli.main import main


@pytest.fixture
def run(capsys, tagger_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        code = main([str(tagger_folder) if word == "MODEL" else word for word in [*line.split(), *map(str, more)]])
        return code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("line", "keys", "said"),
    [
        ("analyze 부산에 --entities 0-2-LC --model MODEL", "text tokens entities instances", "<부산:LC>에"),
        (
            "scan --data sample --limit 40 --model MODEL --baseline word --slice type=PS",
            "sentences patterns",
            "layer\\head",
        ),
        ("claims --data sample --sample 40 --model MODEL", "claims", "Cohesion is strongest"),
        (
            "eval --data sample --limit 9 --ablate 1.3,0.0 --errors --model MODEL",
            "entity_f1 char_f1 precision recall accuracy",
            "Entity F1",
        ),
        (
            "ablate --data sample --limit 4 --parts estimate,sets,knockout,pruning --layers 0-1 --model MODEL",
            "importance sets",
            "Rank correlation",
        ),
        ("compare --data sample --limit 3 --model MODEL", "models patterns", "first minus second"),
        ("labels --data sample --limit 4 --model MODEL", "entity_f1", "klue-baseline"),
        ("data sample", "sentences format", "248 sentences"),
    ],
)
def test_each_command_prints_for_people_or_one_json_object(run, line, keys, said):
    code, out, _ = run(line, "--json")
    assert code == 0
    assert set(json.loads(out)) >= set(keys.split())
    assert said in run(line)[1]


def test_the_command_gives_the_librarys_numbers_and_files(run, tagger, sample, tmp_path):
    line = "scan --data sample --limit 50 --model MODEL --out kept --csv a.csv --instances b.csv --report c.html --json"
    found = json.loads(run(line)[1])["patterns"]
    assert found == kattn.scan(tagger, sample.select(50)).to_json()["patterns"]
    assert set(found["cohesion"]) >= {
        "count",
        "mean",
        "baseline_count",
        "baseline",
        "excess",
        "excess_low",
        "excess_high",
    }
    assert json.loads(run("scan --saved kept --json")[1])["patterns"] == found
    assert all((tmp_path / name).stat().st_size > 1000 for name in ("a.csv", "b.csv", "c.html"))


def test_training_prints_its_path_and_figures(run, base_folder, tmp_path, home):
    code, out, err = run(
        "train --data sample --limit 60 --epochs 2 --out mine --lora-rank 2 --json --base", base_folder
    )
    found = json.loads(out)
    assert (code, found["path"], found["sentences"]) == (0, str(tmp_path / "mine"), 3)
    assert "left" in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("analyze \u200b", "Type a sentence"),
        ("scan --data missing.tsv", "missing.tsv"),
        ("scan", "Add --data"),
        ("scan --data sample --limit 0", "1 or more"),
        ("scan --data sample --limit x", "'x'"),
        ("scan --data sample --slice colour=red", "'colour'"),
        ("scan --data sample --csv nowhere/a.csv", "nowhere/a.csv"),
        ("eval --data sample --model MODEL --ablate 8", "layer.head"),
        ("eval --data sample --model ./nowhere", "no model folder ./nowhere"),
        ("analyze 부산 --model MODEL --device tpu", "'tpu'"),
        ("analyze 부산 --model MODEL --entities 0-9-LC", "0-9"),
        ("train --learning-rate -1", "--learning-rate is -1.0"),
        ("app --port 99999", "99999"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(run, line, message):
    code, out, err = run(line)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_importing_and_asking_for_help_load_no_torch():
    script = "import sys; from kattn_core.cli import arguments, main; arguments.build(); main.main(['data', 'sample'])"
    assert (
        subprocess.run(
            [sys.executable, "-c", f"{script}; sys.exit('torch' in sys.modules)"], capture_output=True
        ).returncode
        == 0
    )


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


def test_two_processes_scan_as_one_does(tagger, tagger_folder, sample, home):
    found = torchrun("scan", "--data=sample", "--limit=150", "--model", tagger_folder)
    assert found["patterns"] == kattn.scan(tagger, sample.select(150)).to_json()["patterns"]


def test_two_processes_ablate_as_one_does(tagger, tagger_folder, sample):
    found = torchrun("ablate", "--data=sample", "--limit=9", "--model", tagger_folder)
    alone = kattn.ablate(tagger, sample.select(9))
    for key in ("importance", "estimate", "importance_low"):
        np.testing.assert_allclose(found[key], alone[key], atol=1e-5)
    np.testing.assert_allclose(found["sets"][0]["random_rises"], alone["sets"][0]["random_rises"], atol=1e-5)


def test_two_processes_train_as_one_does(base_folder, sample, tmp_path, home):
    data = tiny.inline(tmp_path / "data.txt", sample.select(48))
    recipe = kattn.Recipe(str(base_folder), str(data), str(data), epochs=2, learning_rate=1e-3, dropout=0.0)
    torchrun("train", *recipe.arguments(), "--out", tmp_path / "two")
    kattn.train(recipe, tmp_path / "one", device="cpu")
    one, two = (kattn.attend(kattn.load_model(tmp_path / name), "부산에 갔다.").weights for name in ("one", "two"))
    assert np.abs(one - kattn.attend(kattn.load_model(base_folder), "부산에 갔다.").weights).max() > 1e-3
    np.testing.assert_allclose(one, two, atol=1e-4)
