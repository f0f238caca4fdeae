"""A scan tokenises each sentence once, and lays its chunks out by the tokenizer's own count."""

import kattn_core as kattn
from kattn_core.model.tokenizer import Tokenizer
from kattn_core.scans.scanner import _length


def test_a_scan_tokenises_each_sentence_once(tagger, sample, monkeypatch):
    corpus, call, texts = sample.select(5), Tokenizer.__call__, []
    monkeypatch.setattr(Tokenizer, "__call__", lambda self, text: texts.append(text) or call(self, text))
    monkeypatch.delattr(Tokenizer, "count")
    kattn.scan(tagger, corpus)
    assert texts == [sentence.text for sentence in corpus]


def test_a_token_that_we_cut_up_counts_once(family_model):
    for model in map(family_model, ("bert", "xlm-roberta")):
        for text in ("부산😀에 갔다.", "부산 </s> [SEP] <mask>", "부산에 갔다."):
            assert _length(model, model.tokenizer(text)) == model.tokenizer.count(text)
