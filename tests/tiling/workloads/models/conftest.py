import json

import pytest

from tiling.workloads.models.model import models_of


@pytest.fixture
def model(read):
    return lambda config, **given: read(json.dumps(config), **{"tokens": (7,)} | given)


@pytest.fixture
def served(model):
    return lambda config, **given: model(config, op="auto", **given)


@pytest.fixture
def laid_out(served):
    return lambda config, **given: models_of(served(config, **given))[0]
