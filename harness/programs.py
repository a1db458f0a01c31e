"""What a test does when a program that it needs is not installed."""

import os

import pytest


def go_without(reason):
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
