import pytest
from browsing import ROOT
from streamlit.testing.v1 import AppTest

from kattn_core.loading import registry

pytestmark = pytest.mark.usefixtures("home")


def test_a_number_box_takes_a_thousands_comma(bert):
    app = AppTest.from_file(str(ROOT / "pages/sentence.py"), default_timeout=120)
    state = {"text": "부산 " * 1100, "spans": "0-2-LC", "view": "matrix", "tokens": "1,000", "min_distance": "1,000"}
    app.query_params.update(model=registry.add(str(bert.checkpoint.folder)), **state)
    app.run()
    assert not app.error and app.session_state["remembered:attention"][0][-1].start == 1000
