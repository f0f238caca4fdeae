"""A file is decoded rightly or refused, however short it is."""

import pytest
from corpus_writers import read_bytes

from kattn_core.base.messages import InputError
from kattn_core.corpora.options import ReadOptions

WHOLE = ReadOptions(format="text", keep_paragraphs=True)


@pytest.mark.parametrize("encoding", ["cp949", "utf-8"])
def test_short_korean_is_never_garbled(sample, encoding):
    texts = {sentence.text[:length].strip() for sentence in sample.sentences[:120] for length in (1, 2, 3, 6, 40)}
    refused = []
    for text in texts:
        try:
            assert read_bytes(text.encode(encoding), "a", WHOLE).sentences[0].text == text
        except InputError as error:
            refused.append(str(error))
    assert len(refused) < 0.03 * len(texts) and all("--encoding" in message for message in refused)


def test_cp949_that_is_also_utf8_has_to_be_named():
    with pytest.raises(InputError, match="too short to tell UTF-8 from CP949"):
        read_bytes("치킨".encode("cp949"), "a")
    assert read_bytes("치킨".encode("cp949"), "a", ReadOptions(encoding="cp949")).sentences[0].text == "치킨"
    assert read_bytes("café".encode(), "a").sentences[0].text == "café"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("これは日本語の文です", "euc_jp"),
        ("It’s déjà vu", "cp1252"),
        ("大韓民國 憲法 第一條", "cp949"),
        ("비가 온다", "johab"),
    ],
)
def test_what_only_passes_for_korean_is_refused(text, encoding):
    with pytest.raises(InputError, match="--encoding"):
        read_bytes(text.encode(encoding), "a")
