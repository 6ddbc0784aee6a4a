from contextlib import closing

import pytest

from tests.support.stepper import Stepper


@pytest.fixture
def stepper(project):
    with closing(Stepper(project)) as made:
        yield made
