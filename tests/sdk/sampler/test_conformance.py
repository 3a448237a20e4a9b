"""Optuna's own tests of a sampler."""

import pytest
from optuna.testing import pytest_samplers as cases

from asktell.optuna import Sampler

pytestmark = pytest.mark.slow


class TestSampler(
    cases.BasicSamplerTestCase, cases.RelativeSamplerTestCase, cases.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self, client):
        return lambda: Sampler(client)
