"""Writes sentences in each format, as the tool behind it would. The tests and the fuzz run share these."""

import csv
import gzip
import io
import json
import zipfile
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

from kattn_core.corpora.files import read_files
from kattn_core.corpora.options import DEFAULTS, ReadOptions
from kattn_core.text.sentence import Corpus, Sentence, Span

Sentences = Sequence[Sentence]


def read_bytes(data: bytes, name: str, options: ReadOptions = DEFAULTS) -> Corpus:
    return read_files([(name, data)], options)


def marked(*parts: str | tuple[str, str], id: str = "") -> Sentence:
    """A sentence from plain parts and (text, type) pairs."""
    text, spans = "", []
    for part in parts:
        if isinstance(part, tuple):
            spans.append(Span(len(text), len(text) + len(part[0]), part[1]))
        text += part[0] if isinstance(part, tuple) else part
    return Sentence(text, tuple(spans), id)


SENTENCES = (
    marked(("누리은행", "OG"), "은 ", ("지난 8일", "DT"), " ", ("대전", "LC"), "에 지점을 냈다.", id="s1-wikitree"),
    marked(("목포", "LC"), " ", ("여수", "LC"), " 뱃삯은 ", ("12,500원", "QT"), "이고, 배는 작다.", id="s2-wikitree"),
    marked("구름이 낮게 깔렸다.", id="s3-nsmc"),
    marked("연극 <", ("허준", "PS"), '>은 "#2"라는 평을 ', ("밤 9시", "TI"), "에 들었다.", id="s4-nsmc"),
)


def inline_text(sentence: Sentence) -> str:
    text = sentence.text
    for span in reversed(sentence.spans or ()):
        text = f"{text[: span.start]}<{text[span.start : span.end]}:{span.type}>{text[span.end :]}"
    return text


def tags(sentence: Sentence, offsets: Iterable[tuple[int, int]], roles: str = "BIIB") -> list[str]:
    """`roles` spell a first, middle, last and only token."""
    parts = []
    for start, end in offsets:
        span = next((span for span in sentence.spans or () if span.start <= start < span.end), None)
        if span is None:
            parts.append("O")
        else:
            role = {(True, False): 0, (False, False): 1, (False, True): 2, (True, True): 3}
            parts.append(f"{roles[role[start == span.start, end == span.end]]}-{span.type}")
    return parts


def character_tags(sentence: Sentence) -> list[str]:
    return tags(sentence, pairwise(range(len(sentence.text) + 1)))


def word_rows(sentence: Sentence, roles: str = "BIIB") -> list[tuple[str, str]]:
    """Words, cut again at the edges of entities."""
    text = sentence.text
    cuts = {0, len(text), *(edge for span in sentence.spans or () for edge in (span.start, span.end))}
    cuts |= {index + side for index, character in enumerate(text) if character.isspace() for side in (0, 1)}
    offsets = [(start, end) for start, end in pairwise(sorted(cuts)) if not text[start].isspace()]
    return list(zip((text[start:end] for start, end in offsets), tags(sentence, offsets, roles), strict=True))


def klue(sentences: Sentences) -> bytes:
    blocks = (
        f"## {s.id or 'x'}\t{inline_text(s)}\n"
        + "".join(f"{character}\t{tag}\n" for character, tag in zip(s.text, character_tags(s), strict=True))
        for s in sentences
    )
    return "\n".join(blocks).encode()


def conll(sentences: Sentences, roles: str = "BIIB", gap: str = "\t", with_text: bool = True) -> bytes:
    blocks = (
        f"# text = {s.text}\n" * with_text + "".join(f"{word}{gap}{tag}\n" for word, tag in word_rows(s, roles))
        for s in sentences
    )
    return "\n".join(blocks).encode()


def inline(sentences: Sentences) -> bytes:
    return "".join(inline_text(sentence) + "\n" for sentence in sentences).encode()


def json_lines(records: Iterable[Any]) -> bytes:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def token_records(sentences: Sentences) -> list[dict[str, Any]]:
    return [{"tokens": list(s.text), "ner_tags": character_tags(s)} for s in sentences]


def doccano(sentences: Sentences) -> bytes:
    return json_lines(
        {"id": s.id, "text": s.text, "label": [[span.start, span.end, span.type] for span in s.spans or ()]}
        for s in sentences
    )


def label_studio(sentences: Sentences) -> bytes:
    def value(text: str, span: Span) -> dict[str, Any]:
        start, end = (len(text[:edge].encode("utf-16-le")) // 2 for edge in (span.start, span.end))
        return {"start": start, "end": end, "text": text[span.start : span.end], "labels": [span.type]}

    tasks = [
        {
            "id": s.id,
            "data": {"text": s.text},
            "annotations": [{"result": [{"type": "labels", "value": value(s.text, span)} for span in s.spans or ()]}],
        }
        for s in sentences
    ]
    return json.dumps(tasks).encode()


def nikl(sentences: Sentences) -> bytes:
    records = [
        {
            "id": s.id,
            "form": s.text,
            "NE": [{"form": e["text"], "label": e["type"], "begin": e["start"], "end": e["end"]} for e in s.entities()],
        }
        for s in sentences
    ]
    return json.dumps(
        {"id": "c", "document": [{"id": "d", "sentence": records}]}, ensure_ascii=False, indent=1
    ).encode()


def table_rows(sentences: Sentences) -> list[list[str]]:
    return [["id", "문장"], *([sentence.id, inline_text(sentence)] for sentence in sentences)]


def delimited(rows: Iterable[Sequence[Any]], delimiter: str = ",") -> bytes:
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows(rows)
    return file.getvalue().encode()


def workbook(**sheets: Iterable[Sequence[Any]]) -> bytes:
    from openpyxl import Workbook

    book = Workbook()
    book.remove(book.worksheets[0])
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def parquet(records: list[dict[str, Any]], features: dict[str, Any] | None = None) -> bytes:
    import pyarrow as pa
    from pyarrow.parquet import write_table

    table = pa.table({name: [record[name] for record in records] for name in records[0]})
    if features:
        table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    file = io.BytesIO()
    write_table(table, file)
    return file.getvalue()


# By the name of the format that reads them; what follows a space tells two of one format apart.
WRITERS: dict[str, Callable[[Sentences], bytes]] = {
    "klue": klue,
    "klue gzip": lambda sentences: gzip.compress(klue(sentences), mtime=0),
    "conll": conll,
    "conll bioes": lambda sentences: conll(sentences, "BIES", " "),
    "conll bilou": lambda sentences: conll(sentences, "BILU"),
    "inline": inline,
    "datasets": lambda sentences: json_lines(token_records(sentences)),
    "doccano": doccano,
    "label-studio": label_studio,
    "nikl": nikl,
    "json": lambda sentences: json_lines({"text": inline_text(sentence)} for sentence in sentences),
    "csv": lambda sentences: delimited(table_rows(sentences)),
    "csv tabs": lambda sentences: delimited(table_rows(sentences), "\t"),
    "xlsx": lambda sentences: workbook(data=table_rows(sentences)),
    "parquet": lambda sentences: parquet(token_records(sentences)),
}

KLUE_DP = """\
## 칼럼명 : INDEX\tWORD_FORM\tLEMMA\tPOS\tHEAD\tDEPREL
## dp-1_wikitree\t기온이 3.50 올랐다.
1\t기온이\t기온 이\tNNG+JKS\t3\tNP_SBJ
2\t3.50\t3 . 50\tSN+SF+SN\t3\tNP
3\t올랐다.\t오르 았 다 .\tVV+EP+EF+SF\t0\tVP

## dp-2_airbnb\t방이 넓다.
1\t방이\t방 이\tNNG+JKS\t2\tNP_SBJ
2\t넓다.\t넓 다 .\tVA+EF+SF\t0\tVP
"""
CONLLU = """\
# sent_id = u1
# text = 나는 집에 갔다.
1-2\t나는\t_\t_\t_\t_\t_\t_\t_\t_
1\t나\t나\tPRON\t_\t_\t4\tnsubj\t_\t_
2\t는\t는\tADP\t_\t_\t1\tcase\t_\t_
3\t집에\t집\tNOUN\t_\t_\t4\tobl\t_\t_
3.1\t가\t가\tVERB\t_\t_\t_\t_\t4:conj\t_
4\t갔다\t가\tVERB\t_\t_\t0\troot\t_\tSpaceAfter=No
5\t.\t.\tPUNCT\t_\t_\t4\tpunct\t_\t_

# sent_id = u2
1-2\t난\t_\t_\t_\t_\t_\t_\t_\t_
1\t나\t나\tPRON\t_\t_\t3\tnsubj\t_\t_
2\t는\t는\tADP\t_\t_\t1\tcase\t_\t_
3\t간다\t가\tVERB\t_\t_\t0\troot\t_\tSpaceAfter=No
4\t!\t!\tPUNCT\t_\t_\t3\tpunct\t_\t_
"""


def zipped(files: dict[str, bytes], compression: int = zipfile.ZIP_DEFLATED) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()
