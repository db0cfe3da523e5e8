import pytest


def pytest_addoption(parser):
    parser.addoption("--share", type=float, default=1.0, help="share of each workload's full size")


@pytest.fixture
def share(request):
    return request.config.getoption("--share")
