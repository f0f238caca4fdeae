"""Text without its HTML, and the way back to the text as given."""

import pytest

from kattn_core.text.unicode import without_markup


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("<b>누리</b>은행은 &quot;연다&quot;&#xACE0;", '누리은행은 "연다"고'),
        ("목포<BR/>여수<p class=a hidden>순천</p>", "목포 여수 순천 "),
        ("<a href=\"/목포?a>b\"\ntitle='여수. 순천'>여기</a>", "여기"),
        ("가<!-- 목포 -->나<script>var a = '<b>여수';</script>다", "가 나 다"),
        ("<기생충>과 <A Star Is Born>, <Up>, 1 < 2 > 0", None),
        ("R&D; AT&T &notes; & <목포:LC>", None),
    ],
)
def test_what_a_browser_would_show(given, shown):
    plain = without_markup(given)
    assert plain.text == (shown or given)
    for letter, start, end in zip(plain.text, plain.starts, plain.ends, strict=True):
        assert given[start:end] == letter or given[start] + given[end - 1] in ("<>", "&;")


def test_a_stretch_has_offsets_of_its_own():
    part = without_markup("비. <b>목</b>포").within(3, 12)
    assert (part.text, part.starts, part.ends) == ("목포", [3, 8], [4, 9])
