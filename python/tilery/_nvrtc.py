"""Tells the runtime where NVIDIA's wheels keep NVRTC. Nothing is opened until a GPU is used."""

import os
import sys

from tilery._core import runtime

_WHEEL_FOLDERS = ("nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib")


def register_wheels() -> None:
    # A relative entry stands for the working folder, which is no place to load code from.
    roots = [root for root in sys.path if isinstance(root, str) and root.startswith(os.sep)]
    folders = [f"{root}/{folder}" for root in roots for folder in _WHEEL_FOLDERS]
    runtime.add_nvrtc_folders([folder for folder in folders if os.access(folder, os.X_OK)])
