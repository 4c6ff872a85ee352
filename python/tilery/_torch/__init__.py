"""What PyTorch must be told about a call. Nothing here is imported until a tensor needs it."""

import torch  # noqa: F401

from tilery import _versions

_versions.require("torch")
