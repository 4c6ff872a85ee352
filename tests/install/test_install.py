"""Installs the last commit in each way that a user can, outside the checkout, and uses it there.

`make test-install` runs this. It needs a package index, and builds tilery several times.
"""

import importlib.metadata
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PYTHONS = os.environ.get("PYTHONS", sys.executable).split()
CLANG = os.environ.get("CLANG", "clang++")
OLDEST_TORCH = re.search(r"\| PyTorch \| (\S+) \|", (ROOT / "docs/settings.md").read_text())[1]

USE = """
import importlib.metadata, pathlib, shutil, sys, numpy as np, tilery as ty
package = pathlib.Path(ty.__file__).parent
assert package.is_relative_to(sys.prefix) and not shutil.which("c++")
assert ty.__version__ == importlib.metadata.version("tilery")
assert all((package / name).exists() for name in ("py.typed", "_operators.pyi", "_core/layout.pyi"))
assert all(pathlib.Path(ty.get_include(), name).exists() for name in ("tilery/tile.hpp", "xsimd"))
x = np.arange(4, dtype=np.float32)
assert ty.fuse(lambda x: ty.sum(ty.relu(x - 1)))(x) == 3
try:
    ty.Kernel("struct Nothing {};", "Nothing")(x, grid=1)
except RuntimeError as error:
    print(error)
"""

MODEL = """
import torch
model = torch.nn.TransformerEncoderLayer(32, 4, 64, dropout=0.0)
fast = torch.compile(model, backend="tilery", options={"fallback": False})
x, cotangent = torch.randn(2, 9, 2, 32)
ours, eager = (torch.autograd.grad(f(x), model.parameters(), cotangent) for f in (fast, model))
torch.testing.assert_close(ours, eager)
"""

TYPED = """
import numpy as np
import tilery as ty

ty.softmax(np.ones(3), axis=0)
ty.softmax(np.ones(3), axes=0)  # type: ignore[call-arg]
ty.softmin(np.ones(3))  # type: ignore[attr-defined]
"""


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


@pytest.fixture(autouse=True)
def _outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    # With these, ccache knows a source again in whichever folder pip builds it.
    monkeypatch.setenv("CXX", os.environ.get("CXX", "c++"))
    monkeypatch.setenv("SKBUILD_BUILD_DIR", "build/release")
    monkeypatch.setenv("CCACHE_BASEDIR", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", ROOT, "clone")
    return tmp_path / "clone"


def from_wheel(python, clone):
    run(python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", clone)
    shutil.rmtree(clone)
    return next(Path("dist").resolve().glob("*.whl")).as_uri()


def from_sdist(python, clone):
    run(python, "-m", "pip", "install", "build")
    run(python, "-m", "build", "--sdist", "--outdir", "dist", clone)
    shutil.rmtree(clone)
    return next(Path("dist").resolve().glob("*.tar.gz")).as_uri()


def from_git(_python, clone):
    return f"git+{clone.as_uri()}"


# Each way and each Python comes up at least once.
WAYS = [from_wheel, from_sdist, from_git]
CASES = [(WAYS[i % 3], PYTHONS[i % len(PYTHONS)]) for i in range(max(3, len(PYTHONS)))]


@pytest.mark.parametrize(("way", "base"), CASES)
def test_pip_install(way, base, clone, tmp_path):
    run(base, "-m", "venv", "venv")
    python = tmp_path / "venv/bin/python"
    run(python, "-m", "pip", "install", f"tilery[cuda13] @ {way(python, clone)}", "numpy", "mypy")
    bare = {"PATH": str(python.parent), "HOME": str(tmp_path)}
    assert "install g++" in run(python, "-c", USE, env=bare)
    assert "site-packages/nvidia/cu13" in run(python, "-m", "tilery", "info", env=bare)
    run(python, "-m", "mypy", "--strict", "-c", TYPED)
    run(python, "-m", "pip", "install", f"torch=={importlib.metadata.version('torch')}")
    run(python, "-c", MODEL, env=bare)


def test_auditwheel_accepts_the_wheel_and_bundles_nothing(clone, tmp_path):
    settings = tomllib.loads((clone / "pyproject.toml").read_text())["tool"]["cibuildwheel"]
    run(PYTHONS[0], "-m", "venv", "venv")
    python = tmp_path / "venv/bin/python"
    run(python, "-m", "pip", "install", "auditwheel", "patchelf")
    wheel = from_wheel(python, clone).removeprefix("file://")
    repair = settings["repair-wheel-command"].format(dest_dir="repaired", wheel=wheel)
    run(*shlex.split(repair), env={"PATH": f"{python.parent}:{os.environ['PATH']}"})
    (repaired,) = Path("repaired").glob("*manylinux*.whl")
    assert not [name for name in zipfile.ZipFile(repaired).namelist() if ".libs/lib" in name]


def test_fetch_content(clone):
    options = [
        "-G",
        "Ninja",
        "-DCMAKE_BUILD_TYPE=Release",
        "-DCMAKE_DISABLE_FIND_PACKAGE_tilery=ON",
    ]
    run("cmake", "-S", clone / "examples/consumer", "-B", "build", *options)
    run("cmake", "--build", "build")
    run("build/with_headers")
    run("build/with_library")


CUDA_PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX CUDA)
set(TILERY_BUILD_LIBRARY OFF)
add_subdirectory(clone)
add_executable(user user.cu)
target_link_libraries(user PRIVATE tilery::headers)
"""


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_a_cuda_target_links_the_headers(clone):
    Path("CMakeLists.txt").write_text(CUDA_PROJECT)
    program = (clone / "examples/consumer/with_headers.cpp").read_text()
    Path("user.cu").write_text(program + "static_assert(_OPENMP > 0);")
    run("cmake", "-S", ".", "-B", "build", "-G", "Ninja", "-DCMAKE_CUDA_ARCHITECTURES=80")
    run("cmake", "--build", "build")
    run("build/user")


@pytest.mark.parametrize("torch", [f"torch=={OLDEST_TORCH}.*", "torch"], ids=["oldest", "newest"])
def test_the_pytorch_tests(torch, clone, tmp_path):
    run(PYTHONS[0], "-m", "venv", "venv")
    python = tmp_path / "venv/bin/python"
    tools = (clone / "requirements-dev.txt").read_text().splitlines()
    tools = [line for line in tools if not line.startswith(("#", "torch", "clang"))]
    run(python, "-m", "pip", "install", clone, torch, *tools)
    tests = [
        path for path in clone.glob("tests/python/**/test_*.py") if "torch" in path.read_text()
    ]
    run(python, "-m", "pytest", "-q", "-n", "auto", *tests, cwd=clone)


def test_each_header_compiles_alone_under_clang():
    options = ["-std=c++20", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include"]

    def check(header):
        run(CLANG, *options, "-x", "c++", "-", input=f'#include "{header}"')

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        assert list(pool.map(check, ROOT.glob("include/**/*.hpp")))
