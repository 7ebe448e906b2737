import pytest

from tests.app.serving import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with no token. Each test that stores something keeps to a chip of its own."""
    folder = tmp_path_factory.mktemp("service")
    with Server(folder, "--db", folder / "registry.db", "--workers", 1) as running:
        yield running


@pytest.fixture
def api(server):
    return server.api
