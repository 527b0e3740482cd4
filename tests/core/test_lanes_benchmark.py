import numpy as np

from benchmarks.lanes import agreeing_passes


def test_lanes_give_the_likelihood_of_plain_loops():
    lanes, loops = agreeing_passes(50, 6, 48)
    assert np.isclose(lanes()[0], loops(), rtol=1e-12)
