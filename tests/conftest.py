import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public recordings, annotations and rating tables, which the project does not ship."""
    folder = os.environ.get("PSYVOICE_TEST_DATA")
    if not folder:
        pytest.skip("PSYVOICE_TEST_DATA does not name the folder of public data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def ray_cluster():
    """One embedded Ray for the whole session. Calls of `api` use a connection that is already there."""
    from psyvoice_dist.cluster.connect import embedded

    with embedded(n_cpus=2):
        yield


@pytest.fixture(scope="session")
def small_study(tmp_path_factory):
    """A synthetic cohort of 8 patients. Copy it before changing it."""
    from psyvoice_dist.demo.cohort import write_cohort
    from psyvoice_dist.storage import Location

    folder = tmp_path_factory.mktemp("small") / "study"
    write_cohort(Location.of(folder), n_patients=8, tokens_per_phoneme=32)
    return folder
