"""A River estimator that a release pickled goes on learning."""

import json
from pathlib import Path

from tests.formats.record_attributes import pickled_attributes


def test_estimators_need_no_attribute_that_the_releases_pickles_lack():
    """Give a new attribute its first value in the class, as unpickling runs no `__init__`."""
    released = json.loads((Path(__file__).parent / "version-2" / "attributes.json").read_text())
    assert pickled_attributes() == set(released)
