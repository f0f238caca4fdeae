"""The same three sentences as many tools and corpora lay them out. The tests and the fuzz run share these."""

import json

from corpus_writers import character_tags, delimited, inline_text, json_lines, marked, parquet, word_rows, workbook

GOLD = (
    marked(("나루미", "PS"), "가 ", ("목포 북항", "LC"), "에 갔다."),
    marked("구름이 낮게 깔렸다."),
    marked("어제 ", ("누리은행", "OG"), "은 ", ("여수", "LC"), "에 문을 열었다."),
)
ORDER = ["O", "B-PS", "I-PS", "B-LC", "I-LC", "B-OG", "I-OG"]
MORPHEMES = {"갔다.": ["가", "았", "다", "."], "깔렸다.": ["깔리", "었", "다", "."]}


def document(value):
    return json.dumps(value, ensure_ascii=False, indent=1).encode()


def each(record):
    return [record(sentence) for sentence in GOLD]


def jsonl(record):
    return json_lines(each(record))


def text_lines(line):
    return "\n".join(each(line)).encode()


def table(header, row):
    return delimited([header.split(","), *each(row)])


def objects(sentence, start="start", end="end", kind="label", quote=None, shift=(0, 0), **more):
    return [
        {start: e["start"] + shift[0], end: e["end"] + shift[1], kind: e["type"]}
        | ({quote: e["text"]} if quote else {})
        | more
        for e in sentence.entities()
    ]


def triples(sentence, shift=0):
    return [[span.start + shift, span.end + shift, span.type] for span in sentence.spans]


def names(sentence, kind=None):
    return [entity["text"] for entity in sentence.entities() if kind in (None, entity["type"])]


def words(sentence):
    return [word for word, _ in word_rows(sentence)]


def tags(sentence):
    return [tag for _, tag in word_rows(sentence)]


def token_spans(sentence, past_last=0):
    parts = []
    for index, tag in enumerate(tags(sentence)):
        if tag.startswith("B"):
            parts.append([index, index + past_last, tag[2:]])
        elif tag.startswith("I"):
            parts[-1][1] += 1
    return parts


def morphemes(sentence):
    return [(part, tag) for word, tag in word_rows(sentence) for part in MORPHEMES.get(word, [word])]


def rows(row, above=lambda sentence: "", of=word_rows):
    """`row` is a template of the word `w`, its tag `t`, type `k`, number `n`, start `a` and end `b`."""
    blocks = []
    for index, sentence in enumerate(GOLD):
        lines, end = [above(sentence)], 0
        for number, (word, tag) in enumerate(of(sentence), 1):
            start = sentence.text.find(word, end)
            end = start + len(word)
            gap = "_" if sentence.text[end : end + 1] in (" ", "") else "SpaceAfter=No"
            values = {"w": word, "t": tag, "k": tag[2:] or "O", "n": number, "a": start, "b": end, "gap": gap}
            lines.append(row.format(**values, s=index + 1, text=sentence.text, head=number - 1) + "\n")
        blocks.append("".join(lines))
    return "\n".join(blocks).encode()


def unbroken(data):
    return data.replace(b"\n\n", b"\n")


def with_text(sentence):
    return f"# text = {sentence.text}\n"


def marks(template):
    def line(sentence):
        text = sentence.text
        for entity in reversed(sentence.entities()):
            text = text[: entity["start"]] + template.format(entity["text"], entity["type"]) + text[entity["end"] :]
        return text

    return line


def task(sentence, **result):
    values = [value | {"labels": [value["labels"]]} for value in objects(sentence, kind="labels", quote="text")]
    results = [{"type": "labels", "value": value} | result for value in values]
    return {"data": {"text": sentence.text}, "annotations": [{"result": results}]}


def short_task(sentence, annotator=1):
    spans = [result["value"] for result in task(sentence)["annotations"][0]["result"]]
    record = {"id": GOLD.index(sentence), "text": sentence.text, "annotator": annotator, "annotation_id": 7}
    return record | ({"ner": spans} if spans else {})


def prodigy(sentence, **more):
    tokens = [{"text": word, "start": 0, "end": 1, "id": 0, "ws": True} for word in words(sentence)]
    record = {"text": sentence.text, "_input_hash": GOLD.index(sentence) + 1, "tokens": tokens, "answer": "accept"}
    spans = objects(sentence, token_start=0, token_end=0)
    return record | ({"spans": spans} if spans else {}) | {"_view_id": "ner_manual"} | more


def spanned(sentence, **more):
    return {"text": sentence.text, "label": triples(sentence)} | more


def tokenized(sentence, **more):
    return {"tokens": words(sentence), "ner_tags": tags(sentence)} | more


METADATA = {
    "id": "S-001",
    "date": "2021-03-05",
    "source": "목포일보",
    "url": "https://example.org/a",
    "title": "목포",
    "type": "news",
    "category": "인물",
    "location": "여수",
    "sentiment": "긍정",
    "score": 0.5,
    "grade": "B-1",
    "status": "done",
}
NESTED_METADATA = METADATA | {
    "tags": ["여행", "목포"],
    "keywords": [{"keyword": "목포", "weight": 0.3}],
    "meta": {"title": "목포", "type": "news", "annotator": "kim"},
    "speakers": [{"id": 1, "age": 20, "type": "성인"}],
    "cats": {"POSITIVE": 1.0},
    "topics": [3, 5],
    "Comments": [],
    "info": {"region": "목포"},
    "votes": [1, 1, 0, 1, 1, 1],
    "pos_tagged": "목포/NNP 에/JKB",
    "headline": "목포 북항에",
}
CONLLU_ROW = "{n}\t{w}\t_\tX\t_\t_\t{head}\tdep\t_\t"

# These give GOLD exactly.
EXACT = {
    "kmou": rows("{w}\t{w}\tNNG\t{t}", lambda s: f"## 1\n## {s.text}\n## {inline_text(s)}\n"),
    "kmou with morphemes": rows("{w}\tNNG\t{t}", lambda s: f"## 1\n## {s.text}\n## {inline_text(s)}\n", morphemes),
    "2016 contest": rows("{n}\t{w}\tNNG\t{t}", lambda s: f"; {s.text}\n${inline_text(s)}\n", morphemes),
    "2016 contest with spaces": rows("{n} {w} NNG {t}", lambda s: f"; {s.text}\n${inline_text(s)}\n", morphemes),
    "2016 contest, a row mended by hand": rows(
        "1\t{w}\tNNG\t{t}", lambda s: f"; {s.text}\n${inline_text(s)}\n"
    ).replace("1\t가\tNNG\tO".encode(), "1 가 NNG O".encode()),
    "text in a comment of another name": rows("{w}\t{t}", lambda s: f"# id = 4\n# raw = {s.text}\n# source = 신문\n"),
    "text in a tight comment": rows("{w} {t}", lambda s: f"#Text={s.text}\n"),
    "text in a last column": rows("{w}\t{t}\t{text}"),
    "an empty row inside": rows("{w}\t{t}", with_text).replace(b"B-PS\n", b"B-PS\n\n"),
    "true text beside a spaced one": jsonl(lambda s: tokenized(s, text=" ".join(words(s)), original=s.text)),
    "offsets in columns": rows("{w}\t{a}\t{b}\t{t}"),
    "offsets first": rows("{a}\t{b}\t{w}\t{t}"),
    "spacing in a column": rows("{w}\t{t}\t{gap}"),
    "conllu with NE": rows(CONLLU_ROW + "{gap}|NE={t}"),
    "conllu with name": rows(CONLLU_ROW + "name={t}", with_text).replace(b"name=O", b"_"),
    "conllu with a bare tag": rows(CONLLU_ROW + "{t}", with_text),
    "conllu with tags as xpos": rows("{n}\t{w}\t_\tX\t{t}\t_\t{head}\tdep\t_\t{gap}"),
    "conllu with no tree": rows("{n}\t{w}\t_\t_\t_\t_\t_\t_\t_\tNER={t}", with_text),
    "conllu plus": rows(CONLLU_ROW + "_\t{t}", with_text),
    "plain and marked": text_lines(lambda s: f"{s.text}␞{inline_text(s)}"),
    "tags of characters": jsonl(lambda s: {"text": s.text, "labels": character_tags(s)}),
    "tags of characters in a cell": table("문장,태그", lambda s: [s.text, " ".join(character_tags(s))]),
    "tokens beside a text of another name": jsonl(lambda s: tokenized(s, raw=s.text)),
    "tokens with spaces": jsonl(
        lambda s: tokenized(s, spaces=[f"{word} " in s.text + " " and word != "여수" for word in words(s)])
    ),
    "morphemes beside marks": jsonl(
        lambda s: (
            {"text": s.text, "annot_text": inline_text(s)}
            | dict(zip(("tokens", "ner_tags"), zip(*morphemes(s), strict=True), strict=True))
        )
    ),
    "tags and spans that agree": jsonl(lambda s: tokenized(s, text=s.text, entities=objects(s))),
    "spans in a string": jsonl(lambda s: {"text": s.text, "label": json.dumps(triples(s))}),
    "spans in a cell of another name": table("text,정답", lambda s: [s.text, [tuple(span) for span in triples(s)]]),
    "spans as pairs": document(
        each(
            lambda s: {
                "text": s.text,
                "entities": [
                    {"name": e["text"], "span": [e["start"], e["end"]], "type": e["type"]} for e in s.entities()
                ],
            }
        )
    ),
    "spans from 1": jsonl(lambda s: {"text": s.text, "spans": objects(s, quote="text", shift=(1, 1))}),
    "spans from 1, as stated": jsonl(lambda s: {"text": s.text, "label": triples(s, 1), "offsets": "from 1"}),
    "ai hub, inclusive ends": document(
        {
            "docu_info": {
                "content": "목포 구경",
                "sentences": each(
                    lambda s: {
                        "sentence": s.text,
                        "annotations": objects(s, "startPos", "endPos", "TagCode", "TagText", (0, -1), Tagclass="O"),
                    }
                ),
            }
        }
    ),
    "ai hub, names under entity": document(
        {
            "data": [
                {"no": 1, "rows": each(lambda s: {"text": s.text, "NE": objects(s, "begin", "end", "type", "entity")})}
            ]
        }
    ),
    "ai hub, title and content": document(
        {
            "named_entity": [
                {
                    "title": each(lambda s: {"sentence": s.text, "labels": objects(s, kind="tag", quote="text")})[:1],
                    "content": each(lambda s: {"sentence": s.text, "labels": objects(s, kind="tag", quote="text")})[1:],
                    "board": "사회",
                }
            ]
        }
    ),
    "nikl with other layers": document(
        {
            "metadata": {"title": "보기 말뭉치", "annotation_level": ["개체명 분석"]},
            "document": [
                {
                    "metadata": {"speaker": [{"id": "1", "age": "20대"}]},
                    "sentence": each(
                        lambda s: {
                            "form": s.text,
                            "word": [{"id": 1, "form": s.text[:2], "begin": 0, "end": 2}],
                            "morpheme": [{"id": 1, "form": s.text[:2], "label": "NNG", "word_id": 1, "position": 1}],
                            "WSD": [{"word": s.text[:2], "sense_id": 1, "pos": "NNG", "begin": 0, "end": 2}],
                            "ne": objects(s, "begin", quote="form", kid="07"),
                        }
                    ),
                }
            ],
        }
    ),
    "records by id": document({f"s{index}": spanned(s) for index, s in enumerate(GOLD)}),
    "records beside their tag set": document({"tagset": ORDER, "types": ["PS", "LC"], "data": each(spanned)}),
    "the hub's viewer": document({"rows": each(lambda s: {"row_idx": 0, "row": spanned(s), "truncated_cells": []})}),
    "spacy's to_json": jsonl(
        lambda s: {
            "text": s.text,
            "ents": objects(s),
            "sents": [{"start": 0, "end": len(s.text)}],
            "tokens": [{"id": 0, "start": 0, "end": 2, "tag": "NNG", "pos": "NOUN"}],
        }
    ),
    "spacy's annotator": document(
        {"classes": ["PS"], "annotations": each(lambda s: [s.text, {"entities": triples(s)}])}
    ),
    "doccano with relations": jsonl(
        lambda s: {
            "text": s.text,
            "entities": objects(s, "start_offset", "end_offset", id=1),
            "relations": [{"id": 1, "from_id": 1, "to_id": 2, "type": "방문"}],
        }
    ),
    "an order that was cancelled": jsonl(lambda s: spanned(s, order_status="cancelled")),
    "a record whose text is null": json_lines([*each(spanned), {"text": None, "label": [[0, 2, "LC"]]}]),
    "gold beside predictions": jsonl(lambda s: spanned(s, predictions=[[0, 1, "LC"]])),
    "spans among metadata": jsonl(lambda s: spanned(s, **NESTED_METADATA)),
    "marks among metadata": table(",".join([*METADATA, "text"]), lambda s: [*METADATA.values(), inline_text(s)]),
    "spans in parquet": parquet(each(lambda s: {"text": s.text, "entities": objects(s, quote="text")})),
    "prodigy": jsonl(prodigy),
    "prodigy with refusals": json_lines(
        [prodigy(GOLD[0], answer="reject", spans=[]), *each(prodigy), prodigy(GOLD[1], text="비", answer="ignore")]
    ),
    "prodigy with two annotators": json_lines([*each(prodigy), prodigy(GOLD[0], spans=[])]),
    "label studio": document(each(task)),
    "label studio, short": document([*each(short_task), short_task(GOLD[0], annotator=2)]),
    "label studio, csv": table(
        "annotation_id,annotator,id,label,text",
        lambda s: [7, 1, GOLD.index(s), json.dumps(short_task(s)["ner"]) if s.spans else "", s.text],
    ),
    "gliner with a text": jsonl(lambda s: {"text": s.text, "tokenized_text": words(s), "ner": token_spans(s)}),
}

# These don't record the spacing, so they give GOLD with a space between all tokens.
SPACED = {
    "gliner": document(each(lambda s: {"tokenized_text": words(s), "ner": token_spans(s)})),
    "wikiann": rows("ko:{w}\t{t}"),
    "wikiann on the hub": jsonl(
        lambda s: tokenized(s, langs=["ko"] * len(words(s)), spans=[f"{e['type']}: {e['text']}" for e in s.entities()])
    ),
    "label studio's conll": b"-DOCSTART- -X- O\n" + rows("{w} -X- _ {t}"),
    "multiconer": rows("{w} _ _ {t}", lambda s: "# id 3f-21\tdomain=ko\n"),
    "conll 2003": rows("{w} NN B-NP {t}"),
    "part of speech first": rows("NNG\t{w}\t{t}"),
    "an empty row inside numbered ones": rows("{n}\t{w}\t{t}").replace(b"B-PS\n", b"B-PS\n\n"),
    "types with no B or I": rows("{w}\t{k}"),
    "types with no B or I, in lists": jsonl(lambda s: tokenized(s, ner_tags=[tag[2:] or "O" for tag in tags(s)])),
    "a row with no token": rows("{w}\t{t}").replace(b"B-PS\n", b"B-PS\n\tO\n"),
    "tag first": rows("{t}\t{w}"),
    "tag and its type": rows("{w}\t{t}\t{k}"),
    "tag and its score": rows("{w}\t{t}\t0.98"),
    "an empty second level": rows("{n}\t{w}\t{t}\tO"),
    "ids that look like tags": rows("S-{s}\t{w}\t{t}"),
    "documents and sentences": b"doc,sent,word,tag\n" + unbroken(rows("1,{s},{w},{t}")),
    "named sentences": unbroken(rows("news_{s}\t{w}\t{t}")),
    "numbers beside names": jsonl(lambda s: tokenized(s, ner_tags=list(map(ORDER.index, tags(s))), bio=tags(s))),
    "other layers": jsonl(
        lambda s: tokenized(s, pos_tags=["NNG"] * len(tags(s)), chunk_tags=["B-NP"] * len(tags(s)), **METADATA)
    ),
    "strings of words and tags": jsonl(lambda s: {"tokens": " ".join(words(s)), "tags": " ".join(tags(s))}),
}

# These give GOLD's texts, unlabelled.
PLAIN = {
    "metadata": jsonl(lambda s: {"text": s.text, "label": "긍정"} | NESTED_METADATA),
    "metadata in columns": table(",".join([*METADATA, "text", "label"]), lambda s: [*METADATA.values(), s.text, 1]),
    "posts with hashtags": jsonl(
        lambda s: {"text": s.text, "entities": {"hashtags": [{"text": s.text[:2], "indices": [0, 2]}], "urls": []}}
    ),
    "classes": jsonl(lambda s: {"text": s.text, "labels": [0, 1], "label": ["여행"]}),
    "subtitles": jsonl(lambda s: {"text": s.text, "start": 1.5, "end": 3.25, "label": "대사"}),
    "questions": jsonl(
        lambda s: {"text": s.text, "answer": "목포", "answers": {"text": ["목포"], "answer_start": [5]}}
    ),
    "described records": document({"info": {"content": "보기 자료 모음"}, "data": each(lambda s: {"text": s.text})}),
    "records of an unknown name": document({"data": each(lambda s: {"기사": s.text})}),
    "a list of sentences": document({"title": "보기 자료 모음", "sentences": each(lambda s: s.text)}),
    "nikl, raw": document({"document": [{"paragraph": each(lambda s: {"id": "p", "form": s.text})}]}),
    "label studio's choices": document(
        each(lambda s: task(s) | {"annotations": [{"result": [{"type": "choices", "value": {"choices": ["긍정"]}}]}]})
    ),
}

# Each is refused, by a message that has this in it.
REFUSED = {
    "plain and marked columns": (text_lines(lambda s: f"{s.text}\t{inline_text(s)}"), "several columns"),
    "source and target": (table("source,target", lambda s: [s.text, inline_text(s)]), "several columns"),
    "keywords": (
        document({"explain": GOLD[0].text, "taglist": [{"Keyword": "나루미", "Type": 3}]}),
        "'taglist' holds entities with no offsets",
    ),
    "a token a record": (json_lines({"word": w, "tag": t} for s in GOLD for w, t in word_rows(s)), "'tag'"),
    "spacy's span groups": (
        jsonl(lambda s: {"text": s.text, "spans": {"sc": objects(s)}}),
        "span groups",
    ),
    "spans with a length": (
        jsonl(lambda s: {"text": s.text, "entities": objects(s, "offset", "length")}),
        "is no span",
    ),
    "spans with names for types": (
        jsonl(lambda s: {"text": s.text, "label": [[e["start"], e["end"], e["text"]] for e in s.entities()]}),
        "its own text",
    ),
    "spans whose end may be included": (
        jsonl(lambda s: {"text": s.text, "entities": objects(s, "start_idx", "end_idx", shift=(0, -1))}),
        "whether .* includes its end",
    ),
    "spans off a quote of another name": (
        jsonl(lambda s: {"text": s.text, "entities": objects(s, quote="표기", shift=(1, 2))}),
        "as it says",
    ),
    "spans of tokens": (jsonl(lambda s: {"tokens": words(s), "entities": token_spans(s, 1)}), "tokens or characters"),
    "spans of tokens beside a text": (
        jsonl(lambda s: {"text": s.text, "tokens": words(s), "entities": token_spans(s, 1)}),
        "tokens or characters",
    ),
    "a pipeline's subwords": (
        jsonl(lambda s: {"text": s.text, "entities": [{"entity": "B-PS", "word": s.text[0], "start": 0, "end": 1}]}),
        "a token's tag",
    ),
    "tags of morphemes beside a text": (jsonl(lambda s: {"text": s.text, "tags": tags(s)}), "4 tokens but 6"),
    "numpy's lists": (
        table("tokens,ner_tags", lambda s: [str(x).replace(",", "") for x in (words(s), tags(s))]),
        "no list",
    ),
    "subwords": (json_lines([{"tokens": ["[CLS]", "목", "##포"], "ner_tags": ["O", "B-LC", "I-LC"]}]), "subword"),
    "parts of speech in tokens": (rows("{w}/NNG\t{t}"), "part of speech"),
    "prodigy's binary answers": (jsonl(lambda s: prodigy(s, _view_id="ner")), "yes-or-no"),
    "label studio's addresses": (document(each(lambda s: task(s) | {"data": {"text": "s3://a/b.txt"}})), "addresses"),
    "label studio's html": (document(each(lambda s: task(s, type="hypertextlabels"))), "'hypertextlabels'"),
    "label studio's taxonomy": (document(each(lambda s: task(s, type="taxonomy"))), "'taxonomy'"),
    "utf-16 offsets": (json_lines([{"text": "🎈 목포에 갔다", "label": [[3, 5, "LC"]]}]), '"utf-16"'),
    "crlf as one": (
        json_lines([{"text": "비다.\r\n눈이다.\r\n목포에 갔다.", "label": [[9, 11, "LC"]]}]),
        "crlf as one",
    ),
    "marks that the spans lack": (jsonl(lambda s: {"text": inline_text(s), "label": []}), "marks that its spans lack"),
    "morphemes under their text": (rows("{w}\t{t}", with_text, morphemes), "don't spell"),
    "morphemes under a bare text": (rows("{w}\t{t}", lambda s: f"; {s.text}\n", morphemes), "don't spell"),
    "morphemes beside their text": (
        jsonl(lambda s: {"원문": s.text, "tokens": [m for m, _ in morphemes(s)], "tags": [t for _, t in morphemes(s)]}),
        "don't spell",
    ),
    "a text with no rows": (with_text(GOLD[1]).encode() + b"\n" + rows("{w}\t{t}", with_text), "no rows follow"),
    "marks against tags": (rows("{w}\tO", lambda s: f"## {inline_text(s)}\n"), "name other entities"),
    "gold and predicted columns": (rows("{w} {t} {t}").replace(b"B-OG\n", b"B-LC\n"), "columns 2 and 3"),
    "a nested level": (rows("{n}\t{w}\t{t}\tO").replace(b"B-OG\tO", b"B-OG\tB-PS"), "columns 3 and 4"),
    "role and type apart": (rows("{w}\t{t[0]}\t{k}"), "is no tag|both hold"),
    "conllu with brackets": (rows(CONLLU_ROW + "Entity=(e1-person)", with_text), "is no tag"),
    "webanno": (
        b"#FORMAT=WebAnno TSV 3.3\n" + rows("1-{n}\t{a}-{b}\t{w}\t_", lambda s: f"#Text={s.text}\n"),
        "WebAnno",
    ),
    "pubtator": (f"1|t|{GOLD[0].text}\n1\t0\t3\t나루미\tPS\n".encode(), "PubTator"),
    "a docbin": (b"x\x9ckZ^\x96ZT", "spaCy DocBin.*to_json"),
    "a pickle": (b"\x80\x04\x95", "pickle"),
    "brat without its text": ("T1\tPS 0 3\t나루미\n".encode(), "need their text"),
    "plain lines above marked ones": (text_lines(lambda s: f"; {s.text}\n${inline_text(s)}"), "with and without"),
    "plain and marked with a bar": (text_lines(lambda s: f"{s.text} | {inline_text(s)}"), "with and without"),
    "a marked twin that differs": (text_lines(lambda s: f"{s.text}␞그 {inline_text(s)}"), "not its plain one"),
    "lines of tags": (text_lines(lambda s: " ".join(tags(s))), "tag"),
    "lines of words above lines of tags": (text_lines(lambda s: f"{' '.join(words(s))}\n{' '.join(tags(s))}\n"), "tag"),
    "words, then tags": (text_lines(lambda s: f"{' '.join(words(s))} ||| {' '.join(tags(s))}"), "tag"),
}
REFUSED["several annotators' spans"] = (
    jsonl(lambda s: spanned(s, label=objects(s, user=1) + objects(s, user=2))),
    "several annotators",
)
REFUSED["a symbol for space"] = ("비\tO\n_\tO\n또\tO\n_\tO\n비\tO\n".encode(), "'_' for a space")
REFUSED |= {
    f"tags after {gap}": (text_lines(lambda s, gap=gap: " ".join(map(gap.join, word_rows(s)))), "looks tagged")
    for gap in "/|_"
}
_OTHER_MARKS = ["<{1}>{0}</{1}>", "[{0}/{1}]", "[{0}]({1})", "[{1} {0}]", "[{0}:{1}]", "{{{0}|{1}}}", "<{1}:{0}>"]
_OTHER_MARKS += ["{0}({1})", "{0}/{1}", "[{0}]{1}", '<e type="{1}">{0}</e>', "<START:{1}> {0} <END>", "<{0}/{1}>"]
_OTHER_MARKS += ["[{0}:NAME]", "[place : {0}]", "<placeName>{0}</placeName>"]
_OTHER_MARKS += ["<{0}: {1}>", "<인물>{0}</인물>", "[{0}:인물]", "[{0}](city)", '[{0}]{{"entity": "{1}"}}']
REFUSED |= {f"marks as {form}": (text_lines(marks(form)), "looks tagged|incomplete") for form in _OTHER_MARKS}
REFUSED["other marks in a column"] = (table("id,text", lambda s: [1, marks("<{1}>{0}</{1}>")(s)]), "looks tagged")


def in_korean(sentence):
    return objects(sentence, "start_position", "end_position", "태그", quote="text")


def token_offsets(sentence):
    parts = [[0, 0]]
    for word in words(sentence):
        start = sentence.text.index(word, parts[-1][1])
        parts.append([start, start + len(word)])
    return parts[1:]


def reviewed(sentence, accepted):
    record = task(sentence)
    record["annotations"][0]["reviews"] = [{"accepted": accepted}]
    return record


def one_guess(sentence):
    return {"text": sentence.text, "spans": objects(sentence, score=0.5)[:1], "answer": "accept"}


EXACT |= {
    "types named in korean": jsonl(lambda s: {"text": s.text, "entities": in_korean(s)}),
    "an accepted review": document(each(lambda s: reviewed(s, True))),
    "accepted is true": jsonl(lambda s: spanned(s, accepted=True)),
    "suggestions beside the gold": jsonl(lambda s: spanned(s, suggestions=[[0, 1, "PS"]])),
    "the same spans twice": jsonl(lambda s: spanned(s, copy=objects(s))),
    "pairs of offsets": jsonl(lambda s: tokenized(s, offsets=token_offsets(s))),
    "offsets in one column": rows("{w}\t{a}-{b}\t{t}"),
    "spaces as numbers": jsonl(
        lambda s: tokenized(s, space_after=[int(s.text[end : end + 1] == " ") for _, end in token_offsets(s)])
    ),
    "the text among metadata": jsonl(lambda s: tokenized(s, meta={"text": s.text})),
    "inclusive ends, said": jsonl(lambda s: spanned(s, label=objects(s, shift=(0, -1)), offsets="inclusive")),
}
SPACED |= {
    "parts of speech in korean": rows(
        "{w}\t{t}", of=lambda s: [(f"{'명동'[n % 2]}사\t{w}", t) for n, (w, t) in enumerate(word_rows(s))]
    ),
}
PLAIN["suggestions alone"] = jsonl(lambda s: {"text": s.text, "suggestions": objects(s)})
REFUSED |= {
    "a record for each entity": (
        json_lines([spanned(s, label=[span]) for s in GOLD for span in triples(s)]),
        "one more of its entities",
    ),
    "prodigy's older binary answers": (jsonl(one_guess), "yes-or-no"),
    "a table as columns and rows": (
        document({"columns": ["id", "text"], "data": each(lambda s: [1, s.text])}),
        "is no record",
    ),
    "a rejected review": (document(each(lambda s: reviewed(s, False))), "reviewer rejected"),
    "a model's marks": (rows("{w}\t{t}").replace(b"\n\n", b"\n</s>\tO\n"), "model's mark"),
    "spacy's types in conllu": (rows(CONLLU_ROW + "ent_type={k}", with_text), "'PS' is no tag"),
    "a korean type in round brackets": (text_lines(marks("[{0}](인물)")), "looks tagged"),
    "a korean type first": (text_lines(marks("{{{{인물:{0}}}}}")), "looks tagged"),
}

# No known format defines these fields, so they are listed as not read, and never guessed at.
LISTED = {
    "plain and marked fields": (jsonl(lambda s: {"text": s.text, "tagged": inline_text(s)}), "tagged"),
    "hashtags beside a text of another name": (
        jsonl(lambda s: {"full_text": s.text, "entities": {"hashtags": [{"text": s.text[:2]}]}}),
        "entities",
    ),
    "names by type": (jsonl(lambda s: {"text": s.text, "gold": {"LC": names(s, "LC")}}), "gold"),
    "names alone": (jsonl(lambda s: {"text": s.text, "entities": names(s)}), "entities"),
    "names in pairs": (jsonl(lambda s: {"text": s.text, "out": [[e["text"], e["type"]] for e in s.entities()]}), "out"),
    "names in a cell": (table("문장,개체명", lambda s: [s.text, ", ".join(names(s))]), "개체명"),
    "names in an answer": (
        jsonl(lambda s: {"text": s.text, "output": ", ".join(f"{e['text']}({e['type']})" for e in s.entities())}),
        "output",
    ),
    "a column for each type": (
        table("text,PS,LC", lambda s: [s.text, *(";".join(names(s, k)) for k in ("PS", "LC"))]),
        "PS",
    ),
    "offsets in a cell": (
        table("text,정답", lambda s: [s.text, "|".join("{},{} {}".format(*t) for t in triples(s))]),
        "정답",
    ),
    "tokens as objects": (
        jsonl(lambda s: {"text": s.text, "tokens": [{"orth": w, "ner": t} for w, t in word_rows(s)]}),
        "tokens",
    ),
    "spans one level down": (jsonl(lambda s: {"text": s.text, "result": {"items": objects(s)}}), "result"),
    "spans as columns": (
        jsonl(lambda s: {"text": s.text, "found": {"start": [0], "end": [3], "label": ["사람"]}}),
        "found",
    ),
    "spans with short keys": (jsonl(lambda s: {"text": s.text, "x": objects(s, "b", "e", "t")}), "x"),
    "spans with the type first": (jsonl(lambda s: {"text": s.text, "x": [t[::-1] for t in triples(s)]}), "x"),
    "spans with no type": (
        jsonl(lambda s: {"text": s.text, "entity_spans": [t[:2] for t in triples(s)]}),
        "entity_spans",
    ),
    "spans in a list apart": (
        document(
            {"documents": each(lambda s: {"id": 1, "text": s.text}), "annotations": objects(GOLD[0], quote="text")}
        ),
        "annotations",
    ),
    "two annotators' fields": (jsonl(lambda s: spanned(s, second=triples(s)[:1] + [[4, 5, "LC"]])), "second"),
    "fine and coarse tags": (
        jsonl(lambda s: tokenized(s, fine=[t.replace("LC", "LCP_CITY") for t in tags(s)])),
        "fine",
    ),
    "numbers beside a text": (jsonl(lambda s: {"text": s.text, "labels": [0] * len(s.text)}), "labels"),
    "rejected by status": (jsonl(lambda s: spanned(s, status="approved" if s.spans else "rejected")), "status"),
    "rejected by a flag": (jsonl(lambda s: tokenized(s, is_deleted=not s.spans)), "is_deleted"),
    "entities on a sheet apart": (
        workbook(
            문장=[["id", "text"], [1, GOLD[0].text]], 개체=[["id", "s", "e", "t"], *([1, *t] for t in triples(GOLD[0]))]
        ),
        "개체",
    ),
    "finer types too": (jsonl(lambda s: spanned(s, fine=[[a, b, f"{k}_NAME"] for a, b, k in triples(s)])), "fine"),
    "a list of places": (jsonl(lambda s: {"text": s.text, "places": names(s, "LC")}), "places"),
}
_UNKNOWN_SHAPES = {
    "objects": [{"s": 0, "e": 3, "c": "NAME"}],
    "lengths": [{"offset": 0, "length": 3, "kind": "NAME"}],
    "pairs": [["나루미", "NAME"]],
    "names by type": {"NAME": ["나루미"]},
    "types by name": {"나루미": "NAME"},
    "offsets by name": {"NAME": {"나루미": [[0, 2]]}},
    "points": [{"label": ["NAME"], "points": [{"start": 0, "end": 2, "text": "나루미"}]}],
    "types of words": ["NAME", "CITY", "CITY", "O"],
}
LISTED |= {
    f"unknown {name}": (json_lines([{"text": GOLD[0].text, "정답": shape}]), "정답")
    for name, shape in _UNKNOWN_SHAPES.items()
}
