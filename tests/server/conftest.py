import pytest

from driftline.model_file import write_model
from harness.events import learn, new_fold, read, urls
from harness.server import serving


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    fold, events = new_fold(), read(urls(500)).events
    learn(fold, events)
    path = tmp_path_factory.mktemp("served") / "urls.model"
    write_model(path, fold.snapshot("log-id"))
    return path


@pytest.fixture(scope="module")
def server(model_path):
    with serving(model_path) as client:
        yield client
