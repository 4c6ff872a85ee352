"""The operator table, and plans."""

from collections.abc import Sequence
from typing import Any, type_check_only

class Parameter:
    name: str
    default: str
    role: str
    needed_with: str
    positional: bool
    is_traced: bool
    is_option: bool

@type_check_only
class Plannable:
    def plan(self, choices: dict[str, object], /, *arguments: object) -> PlannedCall: ...

class Operator(Plannable):
    name: str
    family: str
    parameters: list[Parameter]
    dtypes: list[str]
    torch: str
    flops: int
    results: int
    summary: str
    def try_call(self, out: object, *arguments: object) -> Any: ...

class Placeholder:
    def __init__(self, shape: Sequence[int], dtype: str, device: str, /) -> None: ...

class PlannedKernel:
    schedule: str
    configuration: str
    bytes: int
    source: str

class PlannedCall:
    kernels: list[PlannedKernel]
    outputs: list[tuple[list[int], str, str]]
    workspace_bytes: int
    schedules: list[list[str]]
    chosen: list[str]
    def call(self, out: object, *arguments: object) -> Any: ...
    def try_call(self, out: object, *arguments: object) -> Any: ...
    def check(self, *arguments: object) -> None: ...
    def describe(self) -> str: ...

def table(whole: bool = False) -> list[Operator]: ...
def cached_call_count() -> int: ...
def dtype_name(dtype: object, /) -> str: ...
def device_name(device: str, /) -> str: ...
