"""The commands `info` and `cache`."""

import argparse
import platform

from tilery import __version__
from tilery._core import runtime


def _version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


def _nvrtc() -> str:
    try:
        version, path = runtime.nvrtc()
    except RuntimeError as error:
        return str(error)
    return f"{_version(version)}, {path}"


def _cache() -> str:
    folder, entries, used, limit = runtime.cache_usage()
    if not folder or not limit:
        return "memory only"
    return f"{folder}: {entries} entries, {used / 2**20:.1f} of {limit >> 20} MB"


def _show_info(_: argparse.Namespace) -> None:
    driver = runtime.driver_version()
    model, instruction_set, threads = runtime.cpu_summary()
    rows = {
        "tilery": f"{__version__}, Python {platform.python_version()}",
        "cpu": f"{model}, {instruction_set}, {threads} threads",
    }
    for index in range(runtime.cuda_device_count()):
        name, architecture, multiprocessors, memory = runtime.device_summary(index)
        rows[f"cuda:{index}"] = f"{name}, {architecture}, {multiprocessors} SMs, {memory >> 30} GB"
    rows["driver"] = f"runs CUDA {_version(driver)}" if driver else "not found"
    rows["nvrtc"] = _nvrtc()
    rows["cache"] = _cache()
    for label, text in rows.items():
        print(f"{label:8}{text}")


def _show_cache(arguments: argparse.Namespace) -> None:
    if arguments.clear:
        runtime.cache_clear()
    print(_cache())
    path, results = runtime.tuning_usage()
    if results:
        print(f"{path}: {results} tuning results, kept until you remove the file")


def add_info_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_show_info)


def add_cache_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clear", action="store_true", help="remove every kernel first")
    parser.set_defaults(run=_show_cache)
