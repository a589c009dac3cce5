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
