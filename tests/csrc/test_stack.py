"""CPU kernels leave nothing on the stack that depends on their operands."""

import subprocess
import sys

import numpy as np

from native_build import ROOT
from tests.support.stack import follows_the_side


def test_no_cpu_kernel_leaves_a_trace():
    command = [sys.executable, "-m", "tests.support.stack"]  # A test may not own the main thread.
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stdout.splitlines() == ["control"]


def test_the_search_tells_one_telling_word_from_many_that_waver():
    generator = np.random.default_rng(0)

    def wavering(_):
        return generator.integers(2, size=100_000)

    assert not follows_the_side(wavering)
    assert follows_the_side(lambda side: np.append(wavering(side), side))
