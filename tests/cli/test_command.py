import json
import subprocess
import sys

import pytest

import kattn_core as kattn
from kattn_core.base.messages import user_message
from kattn_core.cli.main import main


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
        ("compare --data sample --limit 3 --model MODEL", "models patterns", "First minus second"),
        (
            "explain 부산에 --span 0-2-LC --model MODEL",
            "margin isolated_margin total heads roles links",
            "settles at layer",
        ),
        ("explain --data sample --limit 1 --model MODEL", "names heads roles patterns check", "The tags of 2 names"),
        ("edit --data sample --limit 2 --edits no_particle --model MODEL", "edits", "No particle"),
        ("edit 부산에 --span 0-2-LC --model MODEL", "edits skipped", "Conflicting particle"),
        ("intervene 부산에 --silence 0.1 --cut cohesion --model MODEL", "tokens entities_after", "No tag changed"),
        ("stored", "items bytes", "B in "),
        ("labels --data sample --limit 4 --model MODEL", "entity_f1", "klue-baseline"),
        ("data sample", "sentences format", "248 sentences"),
    ],
)
def test_each_command_prints_for_people_or_one_json_object(run, line, keys, said):
    code, out, _ = run(line, "--json")
    assert code == 0
    assert set(json.loads(out)) >= set(keys.split())
    brief = run(line)[1]
    assert said in (brief if line == "stored" else run(line, "--details")[1])
    assert "layer\\head" not in brief and (brief.count("\n") <= 30 or "--errors" in line or line == "stored")


def test_the_command_gives_the_librarys_numbers_and_files(run, tagger, sample, tmp_path):
    line = "scan --data sample --limit 50 --model MODEL --out kept --csv a.csv --instances b.csv --report c.html --json"
    result = json.loads(run(line)[1])["patterns"]
    assert result == kattn.scan(tagger, sample.select(50)).to_json()["patterns"]
    assert set(result["cohesion"]) >= {
        "count",
        "mean",
        "baseline_count",
        "baseline",
        "excess",
        "excess_low",
        "excess_high",
    }
    assert json.loads(run("scan --saved kept --json")[1])["patterns"] == result
    assert all((tmp_path / name).stat().st_size > 1000 for name in ("a.csv", "b.csv", "c.html"))


def test_training_prints_its_path_and_figures(run, base_folder, tmp_path, home):
    code, out, err = run(
        "train --data sample --limit 60 --epochs 2 --out mine --lora-rank 2 --json --base", base_folder
    )
    result = json.loads(out)
    assert (code, result["path"], result["sentences"]) == (0, str(tmp_path / "mine"), 3)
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
        ("train --learning-rate -1", "--learning-rate is -1,"),
        ("app --port 99999", "99999"),
        ("ablate --data sample --model MODEL --parts knockout --layers 0-9999999999", "no head 9999999999.0"),
        ("train --epochs 1e308", "--epochs is 1e+308"),
        ("train --epochs nan", "--epochs is nan"),
        (f"scan --data sample --slice length=1-{10**30}", "is not a range"),
        ("scan --data sample --out ~nobody-at-all/x", "user who doesn't exist"),
        ("scan --data sample --shard 3/2", "'3/2' is not a shard"),
        ("scan --data sample --patterns mine", "no pattern 'mine'"),
        ("explain 부산에 --data sample", "--data does nothing"),
        ("edit --data sample --edits shout", "'shout'"),
        ("stored --delete scan:none", "scan:none"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(run, line, message):
    code, out, err = run(line)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_the_help_says_where_training_differs_from_the_paper(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    assert "Our default differs" in " ".join(capsys.readouterr().out.split())


def test_a_long_command_names_its_device(run):
    assert "Running on: CPU" in run("eval --data sample --limit 2 --model MODEL --device cpu")[2]


@pytest.mark.parametrize(
    "text",
    [
        "MPS backend out of memory (MPS allocated: 9.01 GB)",
        "[enforce fail at alloc_cpu.cpp:114] data. DefaultCPUAllocator: not enough memory",
        "The paging file is too small for this operation to complete. (os error 1455)",
        "Invalid buffer size: 20.25 GB",
    ],
)
def test_each_systems_lack_of_memory_is_recognised(text):
    assert "not enough memory" in user_message(RuntimeError(text))
    assert user_message(RuntimeError("shapes cannot be multiplied")) is None


@pytest.mark.slow
def test_importing_and_asking_for_help_load_no_torch():
    script = "import sys; from kattn_core.cli import main; main.main(['data', 'sample'])"
    assert (
        subprocess.run(
            [sys.executable, "-c", f"{script}; sys.exit('torch' in sys.modules)"], capture_output=True
        ).returncode
        == 0
    )


def test_the_help_loads_no_study():
    line = [sys.executable, "-X", "importtime", "-m", "kattn_core", "--help"]
    printed = subprocess.run(line, capture_output=True, text=True, encoding="utf-8", check=True)
    assert "explain" in printed.stdout and "studies" not in printed.stderr
    assert printed.stderr.count(" kattn_core") < 20
