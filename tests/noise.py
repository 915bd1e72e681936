"""Privacy noise that is the same in every run of the tests. The product itself has no way to seed it."""

from types import SimpleNamespace

import numpy as np

from campusgate.synthesis.privacy import noise


def draw_noise(config, draw=0):
    """From now on the noise's bytes come from a fixed stream, which `draw` and the option `--noise` choose."""
    noise.os = SimpleNamespace(urandom=np.random.default_rng([config.getoption("noise"), draw]).bytes)
