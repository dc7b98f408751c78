import os

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("checks")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("VECSHAP_TEST_EXAMPLES", 40)),
)
settings.load_profile("seeded")
