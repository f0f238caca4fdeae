import numpy as np
import pytest
from scipy.stats import spearmanr

from kattn_core.stats.bootstrap import DRAWS, Estimate, mean_of, over_seeds, resampled_sums
from kattn_core.stats.contrasts import contrast, rank_correlation


def test_sentences_are_resampled_not_instances():
    values = np.random.default_rng(0).normal(size=(200, 1))
    once, copied = (
        mean_of([(values, np.arange(200))], 200),
        mean_of([(np.tile(values, (5, 1)), np.tile(np.arange(200), 5))], 200),
    )
    np.testing.assert_allclose(once.interval, copied.interval, atol=1e-6)
    assert np.ptp(once.interval) == pytest.approx(2 * 1.96 * values.std() / 200**0.5, rel=0.08)


def test_folding_over_blocks_is_one_bootstrap_of_the_whole():
    values, sentence = np.random.default_rng(0).normal(size=(2500, 2)) + np.arange(2500)[:, None] / 500, np.arange(2500)
    values[::3, 1] = np.nan
    whole = mean_of([(values, sentence)], 2500)
    folded = mean_of([(values[part], part) for part in np.array_split(sentence, 7)], 2500)
    np.testing.assert_allclose(folded.value, np.nanmean(values, axis=0))
    np.testing.assert_allclose(folded.interval, whole.interval, atol=1e-5)
    assert whole.deviations[:, 0].std() == pytest.approx(values[:, 0].std() / 50, rel=0.05)
    assert (resampled_sums(np.ones(2500), sentence, 2500) == 2500).all()


def test_the_band_covers_all_cells_at_once_and_skips_constant_ones():
    missed = 0
    for seed in range(200):
        values = np.random.default_rng(seed).normal(size=(300, 20))
        values[:, 0] = 0
        low, high = mean_of([(values, np.arange(300))], 300).band
        assert low[0] == high[0] == 0
        missed += ((low > 0) | (high < 0)).any()
    assert 2 <= missed <= 16  # 5% of 200, give or take two standard errors


def test_rank_correlation_is_spearmans():

    first, second = np.random.default_rng(0).integers(9, size=(2, 50)).astype(float)
    assert rank_correlation(first, second) == pytest.approx(spearmanr(first, second).statistic)


def test_a_tiny_sure_contrast_is_negligible_and_keeps_its_verdict():
    values = np.random.default_rng(0).normal(scale=1e-4, size=(100, 2))
    chosen = np.array([True, False])
    sides = [
        contrast(mean_of([(values + [gap, 0], np.arange(100))], 100), chosen, ~chosen, 0.02) for gap in (1e-3, 0.1)
    ]
    assert [(side.verdict, side.negligible) for side in sides] == [("supported", True), ("supported", False)]


def null_runs(generator, runs, by_seed):
    """Runs with a true mean of 0 in 20 cells, which share their sentences and differ only by seed."""
    sentences = generator.normal(size=(100, 20))
    return [mean_of([(sentences + by_seed * generator.normal(size=20), np.arange(100))], 100) for _ in range(runs)]


@pytest.mark.parametrize(("runs", "by_seed"), [(3, 1.0), (3, 0.15), (5, 1.0)])
def test_the_interval_over_seeds_keeps_its_95_percent(runs, by_seed):
    generator = np.random.default_rng(0)
    pooled = [over_seeds(null_runs(generator, runs, by_seed)) for _ in range(100)]
    covered = np.mean([(low < 0) & (high > 0) for low, high in (estimate.interval for estimate in pooled)])
    assert 0.935 <= covered <= 0.985
    assert np.mean([((low < 0) & (high > 0)).all() for low, high in (estimate.band for estimate in pooled)]) >= 0.9
    assert (
        np.mean([np.abs(estimate.value) < estimate.of_sentences.interval[1] - estimate.value for estimate in pooled])
        < 0.9
    )


def test_an_interval_is_numpys_percentiles_of_the_draws_that_have_a_value():
    deviations = np.random.default_rng(0).normal(size=(DRAWS, 3))
    deviations[::7, 1], deviations[:, 2] = np.nan, np.nan
    interval = np.array(Estimate(np.zeros(3), deviations, 50).interval)
    np.testing.assert_allclose(interval[:, :2], np.nanquantile(deviations[:, :2], [0.025, 0.975], axis=0))
    assert np.isnan(interval[:, 2]).all()
