"""What all the Python tests share: the devices, the `gpu` mark and a cache folder of their own."""

import os
import tempfile

import pytest
import torch

from tilery._trace.trace import Trace


def pytest_configure(config):
    # Otherwise the first worker to use JAX takes most of the GPU's memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # Workers inherit the folder, so they share compiled kernels.
    if "TILERY_CACHE_DIR" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="tilery-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["TILERY_CACHE_DIR"] = folder.name


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        (pytest.fail if "TILERY_REQUIRE_GPU" in os.environ else pytest.skip)("no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)], scope="session")
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def _no_fallback(request, monkeypatch):
    """A fused function that left a call to its library would match that library whatever tilery
    did. So only a test that is marked `falls_back` may do that.
    """

    def refuse(trace, function, arguments, options, reason=None):
        pytest.fail(f"{function} was left to its library: {reason}")

    if not request.node.get_closest_marker("falls_back"):
        monkeypatch.setattr(Trace, "fall_back", refuse)
