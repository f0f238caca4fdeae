"""Tokenizer files laid out like those of KoBERT, KoGPT2 and a stripped KLUE, against the tokenizers that made them."""

import io
import json
from functools import cache

import pytest
import sentencepiece
import tiny
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

import kattn_core as kattn

TEXT = "김민수는 어제 서울에서 삼성전자 기자를 만났다."
MARKS = {f"{role}_token": f"[{role.upper()}]" for role in ("unk", "pad", "cls", "sep", "mask")}
OWN_CODE = {"tokenizer_class": "KoBertTokenizer", "auto_map": {"AutoTokenizer": ["own.KoBertTokenizer", None]}}
GPT2 = {"tokenizer_class": "GPT2Tokenizer", "bos_token": "</s>", "eos_token": "</s>", "unk_token": "<unk>"}
# Each layout's kind of tokenizer, the files that it keeps, and its tokenizer_config.json.
LAYOUTS = {
    "klue-json-only": ("wordpiece", ["tokenizer.json"], None),
    "klue-vocab-only": ("wordpiece", ["vocab.txt"], None),
    "kobert-monologg": ("sentencepiece", ["vocab.txt", "tokenizer_78b3253a26.model"], OWN_CODE),
    "kobert-tuned": (
        "sentencepiece",
        ["vocab.txt", "tokenizer_78b3253a26.model"],
        {"tokenizer_class": "BertTokenizer"},
    ),
    "kobert-skt": ("sentencepiece", ["spiece.model"], {"tokenizer_class": "XLNetTokenizer", **MARKS}),
    "kogpt2-skt": ("pairs", ["tokenizer.json"], None),
    "kogpt2-tuned": ("pairs", ["tokenizer.json"], GPT2),
}


@cache
def made(kind):
    """The ids of TEXT, the vocabulary, and the tokenizer's own file."""
    texts = [sentence.text for sentence in tiny.sample()]
    if kind == "sentencepiece":
        options = {"unk_piece": "[UNK]", "bos_id": -1, "eos_id": -1, "user_defined_symbols": "[PAD],[CLS],[SEP],[MASK]"}
        options |= {"model_writer": (file := io.BytesIO()), "vocab_size": 1200, "character_coverage": 1.0}
        sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(texts), minloglevel=2, **options)
        source = sentencepiece.SentencePieceProcessor(model_proto=file.getvalue())
        return source.encode(TEXT), [source.id_to_piece(number) for number in range(1200)], file.getvalue()
    source = tiny.tokenizer("wordpiece").backend_tokenizer
    if kind == "pairs":
        source = Tokenizer(models.BPE(unk_token="<unk>"))
        source.normalizer, source.pre_tokenizer = normalizers.NFKC(), pre_tokenizers.Metaspace()
        marks = ["<s>", "</s>", "<pad>", "<unk>"]
        source.train_from_iterator(
            texts, trainers.BpeTrainer(vocab_size=1500, special_tokens=marks, show_progress=False)
        )
    vocabulary = [source.id_to_token(number) for number in range(source.get_vocab_size())]
    return source.encode(TEXT, add_special_tokens=False).ids, vocabulary, source.to_str().encode()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_korean_gets_the_ids_and_offsets_that_it_was_trained_with(layout, tmp_path):
    kind, files, settings = LAYOUTS[layout]
    ids, vocabulary, own_file = made(kind)
    family = "gpt2" if kind == "pairs" else "bert"
    tiny.save(tmp_path, family, vocab_size=len(vocabulary), bos_token_id=0, eos_token_id=1)
    for path in tmp_path.glob("tokenizer*"):
        path.unlink()
    for name in files:
        (tmp_path / name).write_bytes("\n".join([*vocabulary, ""]).encode() if name == "vocab.txt" else own_file)
    if settings:
        (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings), encoding="utf-8")
    (tmp_path / "own.py").write_text("raise SystemExit", encoding="utf-8")
    model = kattn.load_model(tmp_path)
    result = kattn.analyze(model, TEXT)
    assert list(model.tokenizer(TEXT).ids) == ids
    assert [token.text for token in result.tokens] == [vocabulary[number].strip("▁#") for number in ids]
    assert not any("[UNK]" in note for note in result.notes)
    assert model.tokenizer.pieces(model.tokenizer.suffix) == ([] if kind == "pairs" else ["[SEP]"])
