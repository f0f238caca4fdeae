"""The Korean wording keeps up with the English, and both with the source, which is parsed and not imported."""

import ast
import json
import re
from functools import cache
from itertools import product
from pathlib import Path
from string import Formatter

import pytest

from kattn_core.corpora import KLUE_ORDERS, ReadOptions, read_bytes
from kattn_core.errors import InputError, explain
from kattn_core.progress import duration
from kattn_core.text.types import match_types
from kattn_core.wording import catalogue, language, messages, name_of, say, translate

ROOT = Path(__file__).parents[1]
ENGLISH, KOREAN, MESSAGES = catalogue("en"), catalogue("ko"), messages("ko")
HANGUL = re.compile("[가-힣]")

# Text in these files, functions and calls never reaches a page.
UNSHOWN_FILES = ("cli/*", "team.py", "ner/card.py", "ner/subwords.py", "dashboard/access.py")
UNSHOWN_CODE = {"__repr__", "__getattr__", "_option", "is_out_of_memory", "exception", "warning", "startswith"}
NOT_MESSAGES = {"Language · 언어", "{} · kattn", "no space left", "disk is full", "not enough space", " small", " at"}
# Too short to match safely alone.
JOINTS = {" or ", "first at "}
PLACES = {"line {}", "row {}", "record {}", "sentence {}", "sheet {}, row {}"}
# Put together as the program runs, so no one string in the source has them.
ASSEMBLED = {
    *(frame % place for frame in ("{}, %s: {}", " (%s)", " (first at %s)") for place in PLACES),
    *(f"Took {place} for the header: {{}}." for place in ("line {}", "sheet {}, row {}")),
    " or ".join(KLUE_ORDERS),
    "text column",
    "label order",
}
# Which argument is a stage or a kind of choice, though it may be a single word.
NAMING_ARGUMENT = {"Step": 0, "staged": 1, "require_choice": 0}
GROUP_ARGUMENT = {"name_of": 0, "sections": 1, "switch": 3, "menu": 3, "_pick": 3}


@pytest.fixture
def korean():
    token = language.set("ko")
    yield
    language.reset(token)


@cache
def sources():
    paths = [*ROOT.glob("kattn_core/**/*.py"), *ROOT.glob("pages/*.py"), ROOT / "app.py"]
    return {path: ast.parse(path.read_text(encoding="utf-8")) for path in paths}


def shown_sources():
    return [tree for path, tree in sources().items() if not any(map(path.match, UNSHOWN_FILES))]


def name(node):
    """What a function or a call is called."""
    node = getattr(node, "func", node)
    return getattr(node, "name", None) or getattr(node, "attr", None) or getattr(node, "id", None)


def parts(node):
    """What a string is joined from, or chosen among."""
    match node:
        case ast.JoinedStr():
            return node.values
        case ast.BinOp(op=ast.Add()):
            return [node.left, node.right]
        case ast.IfExp():
            return [node.body, node.orelse]
    return []


def templates(node):
    """Each text that an expression can give, with {} for what is not spelled out."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return [node.value.replace("{", "{{").replace("}", "}}")]
    if isinstance(node, ast.IfExp):
        return [text for part in parts(node) for text in templates(part)]
    return ["".join(texts) for texts in product(*map(templates, parts(node)))] if parts(node) else ["{}"]


def strings(node, skip=lambda node: False, is_part=False):
    """The template of every whole string under a node, but for docstrings."""
    if skip(node) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        return
    if not is_part:
        yield from templates(node)
    for child in ast.iter_child_nodes(node):
        yield from strings(child, skip, child in parts(node))


@cache
def all_strings():
    return {text for tree in sources().values() for text in strings(tree)}


def arguments(trees, positions):
    """The templates of one argument of each function in `positions`."""
    calls = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call))
    given = (call.args[positions[name(call)] :][:1] for call in calls if name(call) in positions)
    return {text for found in given for node in found for text in templates(node)} - {"{}"}


def is_unshown(node):
    return isinstance(node, ast.Compare) or (
        isinstance(node, ast.Call | ast.FunctionDef) and name(node) in UNSHOWN_CODE
    )


def is_prose(text):
    """Has a word beside a space, and is no HTML, CSS, script, SQL or regular expression."""
    is_code = re.search(
        r"</|/>|<(?:meta|script)|sans-serif|^const |\\|^(?:CREATE|INSERT|SELECT|UPDATE|DELETE|WHERE|PRAGMA) ", text
    )
    return not is_code and re.search(r"[a-z]{2} | [a-z]{2}", text)


def counted(text):
    """What `Reading.count` makes of a note such as "Skipped {record} with no text"."""
    if not (noun := re.search(r"{{([a-z ]+)}}", text)):
        return [text]
    plurals = ("", "s") if text.endswith(noun[0]) else ("{}",)
    return [text.replace(noun[0], f"{{}} {noun[1]}{plural}") + "{}." for plural in plurals]


@cache
def english_messages():
    found = {text for tree in shown_sources() for text in strings(tree, is_unshown) if is_prose(text)}
    found = (found - NOT_MESSAGES - JOINTS - PLACES) | arguments(shown_sources(), NAMING_ARGUMENT)
    return {form for text in found for form in counted(text)} | ASSEMBLED


def fields(template):
    return [(field, spec) for _, field, spec, _ in Formatter().parse(template) if field is not None]


def keys_like(template):
    pattern = re.compile(".+".join(map(re.escape, template.split("{}"))))
    return set(filter(pattern.fullmatch, ENGLISH))


def test_the_catalogues_have_the_same_keys_and_placeholders():
    assert KOREAN.keys() == ENGLISH.keys()
    assert [key for key in ENGLISH if set(fields(KOREAN[key])) != set(fields(ENGLISH[key]))] == []


def test_the_korean_is_korean():
    assert {key for key, text in (KOREAN | MESSAGES).items() if not HANGUL.search(text)} == {"widget.csv", "{}: {}"}


def test_no_particle_depends_on_how_a_value_ends():
    particle = re.compile(r"}[”’'\"]?(?:[은는이가을를와과]|으?로)(?![가-힣])")
    assert list(filter(particle.search, [*KOREAN.values(), *MESSAGES.values()])) == []


def test_every_key_that_is_said_exists():
    said = arguments(sources().values(), {"say": 0})
    assert "shell.settings" in said
    assert sorted(key for key in said if not keys_like(key)) == []


def test_every_key_is_used():
    groups = arguments(sources().values(), GROUP_ARGUMENT)
    groups |= {key.removeprefix("slice.") for key in keys_like("slice.{}")}  # a slice's field names its values' group
    built = {text for text in all_strings() if re.fullmatch(r"[a-z_.]+\.{}[a-z_.{}]*", text)}
    used = all_strings().union(*map(keys_like, built | {f"{group}.{{}}" for group in groups}))
    assert sorted(ENGLISH.keys() - used) == []


def test_every_message_has_its_korean():
    if missing := sorted(english_messages() - MESSAGES.keys()):
        entries = "\n".join(f'{json.dumps(text, ensure_ascii=False)} = ""' for text in missing)
        pytest.fail(f"Add to messages.ko.toml, or to NOT_MESSAGES if no page shows it:\n{entries}", pytrace=False)


def test_every_korean_message_still_has_its_english():
    assert sorted(MESSAGES.keys() - english_messages() - all_strings()) == []


def test_every_message_translates_to_its_own_korean_and_keeps_its_values(korean):
    for english, own in MESSAGES.items():
        values = [f"값{index}" for index in range(len(fields(english)))]
        message, wanted = english.format(*values), own.format(*values)
        assert translate(message) == wanted
        plural = {"값1"} if re.search(r"{} [a-z ]*[a-z]{}.+{}\.$", english) else set()
        assert {value for value in values if value not in wanted} == plural, english
        if english.endswith(".") and english not in ASSEMBLED:
            assert translate(f"a.txt: {message}") == f"a.txt: {wanted}"
            assert translate(f"a.txt, line 3: {message}") == f"a.txt, 3번째 줄: {wanted}"


def test_the_notes_that_results_store_in_english_translate(korean):
    for key in keys_like("analysis.{}") | keys_like("scan.{}") | keys_like("ablation.{}") | keys_like("comparison.{}"):
        values = {field: 1000 + index for index, (field, _) in enumerate(fields(ENGLISH[key]))}
        stored = ENGLISH[key].format(**values)
        assert translate(stored) == say(key, **values)
        assert translate(f"my-model: {stored}") == f"my-model: {say(key, **values)}"


@pytest.mark.parametrize(
    ("file", "content", "wanted"),
    [
        ("sentence list.txt", "", "sentence list.txt: 파일이 비어 있습니다. 문장이 하나 이상 있는 파일을 지정하세요."),
        ("논문.txt", "%PDF-1.7", "논문.txt: 이 파일은 PDF입니다. 내용을 텍스트 파일에 복사하세요."),
        (
            "a.jsonl",
            '{"text": "부산에 갔다"}\n{"text": 7}',
            "a.jsonl, 2번째 줄: 'text' 값(7)이 텍스트가 아닙니다. 따옴표로 감싸세요.",
        ),
        (
            "{0}.json",
            '[{"text": "부산에 갔다", "label": [[0, 99, "LC"]]}]',
            "{0}.json, 1번째 레코드: 0부터 99까지의 스팬이 텍스트(6자)의 범위에 맞지 않습니다. 오프셋을 고치세요.",
        ),
        (
            "a.html",
            "<html>",
            "a.html: 웹 페이지 또는 XML입니다. 문장만 따로 내보내세요. "
            "일반 문장이라면 형식(--format)을 text로 설정하세요.",
        ),
    ],
)
def test_a_real_error(korean, file, content, wanted):
    with pytest.raises(InputError) as caught:
        read_bytes(content.encode(), file)
    assert translate(explain(caught.value)) == wanted


def test_real_notes(korean):
    content = '{"text": " 부산에 갔다"}\n{"text": ""}\n{"text": "서울에 왔다 "}'
    corpus = read_bytes(content.encode("cp949"), "a.jsonl", ReadOptions(label_order="klue-hub"))
    assert set(map(translate, [*corpus.notes, *match_types(["PS"], ["PS", "LC"]).notes])) == {
        "파일이 UTF-8이 아니어서 cp949 인코딩으로 읽었습니다.",
        "텍스트 2개의 앞뒤 공백을 지웠습니다(첫 위치: 1번째 줄).",
        "텍스트가 없는 레코드 1개를 건너뛰었습니다(2번째 줄).",
        "지정한 라벨 순서 설정은 이 데이터에 해당하지 않아 쓰지 않았습니다.",
        "모델에 LC 유형의 태그가 없어, 해당 개체명은 누락으로 셉니다.",
    }


def test_progress(korean):
    assert [translate(duration(seconds)) for seconds in (40, 600, 7500)] == ["40초", "10분", "2시간 5분"]
    for pattern in ("cohesion", "alignment", "dependency"):
        assert translate(f"judging {pattern}") == f"{name_of('pattern', pattern)} 판정 중"


def test_what_has_no_entry_is_left_as_it_is(korean):
    assert translate("Something else: entirely {0}.") == "Something else: entirely {0}."
    assert name_of("type", "EVENT") == "EVENT"


def test_english_is_the_default():
    assert (translate("scanning"), say("shell.settings")) == ("scanning", "Settings")


def test_a_count_of_one_takes_the_singular():
    assert say("figure.counts", measure="Score", count=1001, sentences=1) == "Score · 1,001 instances, 1 sentence"
    assert say("corpora.entities", count=1, types="PS") == "1 entity (PS)"
