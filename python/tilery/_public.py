"""Gives each public class and function its public module."""

from types import ModuleType
from typing import Any


def publish(namespace: dict[str, Any]) -> None:
    """Pickles name a class by its module, and must still load when a private file has moved."""
    for name in namespace["__all__"]:
        if not isinstance(namespace[name], ModuleType):
            namespace[name].__module__ = namespace["__name__"]
