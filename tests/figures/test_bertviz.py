import base64
import json
import re

import bertviz
import numpy as np
import pytest
import torch

import kattn_core as kattn
from kattn_core.attention.view import Attention


def attention(labels, layers=12, heads=12):
    torch.manual_seed(0)
    return Attention(tuple(labels), (3 * torch.randn(layers, heads, len(labels), len(labels))).softmax(-1).numpy())


def own_page(view, shown, **options):
    return view(
        list(torch.from_numpy(shown.weights)[:, None]), list(shown.labels), html_action="return", **options
    ).data


@pytest.mark.parametrize(
    ("ours", "theirs", "options", "their_options"),
    [
        (kattn.head_view, bertviz.head_view, {"layer": 1, "heads": [2]}, {"layer": 1, "heads": [2]}),
        (kattn.model_view, bertviz.model_view, {"layers": [1]}, {"include_layers": [1], "display_mode": "light"}),
    ],
)
def test_bertviz_gets_what_its_own_functions_would_give_it(ours, theirs, options, their_options):
    shown = attention("가나다라", 2, 3)
    data = json.loads(re.search(r"PYTHON_PARAMS = unpack\((.*?)\);</script>", ours(shown, **options))[1])
    wanted = json.loads(re.search(r"const params = (.*?); //", own_page(theirs, shown, **their_options))[1])
    weights = np.frombuffer(base64.b64decode(data["packed"]), "<u2") / 65535
    np.testing.assert_allclose(weights, np.ravel(wanted.pop("attention")[0]["attn"]), atol=1e-5)
    assert data["settings"] == wanted | {"root_div_id": "bertviz"}


def test_the_page_is_under_a_fifth_of_bertvizs_own():
    shown = attention([f"토큰{index}" for index in range(40)])
    assert len(kattn.head_view(shown)) < len(own_page(bertviz.head_view, shown)) / 5


def test_tokens_cant_break_out_and_nothing_is_fetched():
    page = kattn.head_view(attention(["</script><b>", "<!--"], 1, 1))
    assert "</script><b>" not in page
    assert "<script src" not in page


def test_a_view_too_heavy_for_a_browser_is_refused():
    with pytest.raises(kattn.InputError, match="fewer tokens or layers"):
        kattn.model_view(attention("가" * 60))
