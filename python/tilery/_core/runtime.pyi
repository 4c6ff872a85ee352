def describe(array: object, /) -> tuple[int, tuple[int, ...], tuple[int, ...], str, str, int]:
    """The address, shape, strides, dtype, device and stream that a call would see."""

def cpu_summary() -> tuple[str, str, int]:
    """The model, the instruction set in use and the threads."""

def synchronize(array: object) -> None: ...
def report_bad_index(device: int, stream: int, /) -> None:
    """Raises if a kernel on that GPU has met a bad index. Unlike `synchronize`, it never waits."""

def cuda_device_count() -> int: ...
def driver_version() -> int: ...
def device_summary(index: int, /) -> tuple[str, str, int, int]:
    """The name, architecture, multiprocessors and bytes of memory."""

def nvrtc() -> tuple[int, str]:
    """The version and the path."""

def add_nvrtc_folders(folders: list[str], /) -> None: ...
def compile_count() -> int: ...
def cache_usage() -> tuple[str, int, int, int]:
    """The folder, its entries, their bytes and the limit on those."""

def tuning_usage() -> tuple[str, int]:
    """The file and its results."""

def cache_clear() -> None: ...
