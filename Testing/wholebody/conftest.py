import pytest

from Testing.wholebody.bodies import organ_maps, simulate
from Testing.wholebody.scoring import real_scan


@pytest.fixture(scope="session")
def real(data, tmp_path_factory):
    return real_scan(tmp_path_factory.mktemp("real"))


@pytest.fixture(scope="session")
def fdg_scan(data):
    """The whole brain is in view, and there are eight nodes in the neck."""
    return simulate(organ_maps()[7], "FDG", seed=1, lesions=3, neck_nodes=8)
