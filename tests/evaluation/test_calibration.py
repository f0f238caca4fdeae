import numpy as np
import pytest
from sklearn.calibration import calibration_curve

import kattn_core as kattn
from kattn_core.evaluation.measure import calibration


def test_a_calibrated_model_has_no_gap_and_an_overconfident_one_has():
    draw = np.random.default_rng(0)
    confidence = draw.uniform(size=20_000)
    sureness, errors = draw.uniform(size=1000), draw.poisson(1, 1000).astype(float)
    honest, boastful = (
        calibration(
            list(zip(confidence, draw.uniform(size=20_000) < share * confidence, strict=True)), sureness, errors
        )
        for share in (1, 0.6)
    )
    assert honest.error < 0.01 and boastful.error == pytest.approx(0.2, abs=0.01)
    assert honest.caught_share.low < 0.1 < honest.caught_share.high  # sureness says nothing of these errors


def test_the_lowest_band_is_scikit_learns():
    confidence, right = np.linspace(0.01, 0.99, 50), np.arange(50) % 3 == 0
    band = calibration(list(zip(confidence, right, strict=True)), np.ones(30), np.ones(30)).bands[0]
    shares, means = calibration_curve(right, confidence, n_bins=2)
    assert (band.right, band.confidence, band.names) == pytest.approx((shares[0], means[0], 25))


def test_a_test_says_what_the_order_of_review_would_catch(tagger, sample):
    result = kattn.evaluate(tagger, sample, errors=True)
    first = {sentence["text"] for sentence in kattn.review(tagger, sample, order="doubt")["sentences"][:25]}
    caught = sum(error["text"] in first for error in result["errors"]) / len(result["errors"])
    assert result["calibration"]["caught_share"]["value"] == pytest.approx(caught) and caught > 0
    assert result["calibration"]["right"] == pytest.approx(result["precision"])
    assert kattn.evaluate(tagger, sample.select(10))["calibration"] is None
