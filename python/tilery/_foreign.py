"""The slow paths of the array exchange: other DLPack libraries, and NumPy arrays to be copied."""

import functools
import sys
from typing import Any

from tilery import _versions

DLPACK_GPUS = (2, 13)
_LEGACY_DEFAULT_STREAM = 1


def _library(array: object) -> str:
    """The name of its library's package, also for an array of a user's subclass."""
    return _library_of_class(type(array))  # type: ignore[arg-type]


@functools.lru_cache(maxsize=64)
def _library_of_class(kind: type) -> str:
    packages = [base.__module__.partition(".")[0] for base in kind.__mro__]
    if "cupy" in packages:
        return "cupy"
    return "jax" if "jax" in packages or "jaxlib" in packages else packages[0]


def share_library(one: object, other: object) -> bool:
    return type(one) is type(other) or _library(one) == _library(other) == "cupy"


def placing(first: Any, later: Any) -> object:
    """Which of two host arrays of one library the results go with. JAX may have several CPUs."""
    if _library(first) != "jax" or not later.committed:
        return first
    if first.committed and first.devices() != later.devices():
        raise ValueError(
            f"JAX arrays must be on one device, but got {first.device} and {later.device}"
        )
    return later


def is_stream_ordered(array: object) -> bool:
    """Whether the array's library has a current stream, and an allocator that we can use on it."""
    return _library(array) == "cupy"


def is_immutable(array: object) -> bool:
    return _library(array) == "jax"


def require_values(array: object) -> None:
    if _library(array) == "jax" and isinstance(array, sys.modules["jax"].core.Tracer):
        raise TypeError(
            "tilery needs arrays with values, so it cannot run under jax.jit, grad or vmap"
        )


def current_stream(array: Any) -> int:
    if not is_stream_ordered(array):
        return 0
    with array.device:
        return int(sys.modules["cupy"].cuda.get_current_stream().ptr)


def export(array: Any) -> object:
    """A capsule, whose data is ready in the order of `current_stream(array)`."""
    if (library := _library(array)) in ("cupy", "jax"):
        _versions.require(library)
    if library == "cupy":
        _require_plain_cupy(array)
    require_values(array)
    options: dict[str, int] = {}
    if array.__dlpack_device__()[0] in DLPACK_GPUS:
        options["stream"] = current_stream(array) or _LEGACY_DEFAULT_STREAM
    try:
        return array.__dlpack__(max_version=(1, 1), **options)
    except TypeError:
        return array.__dlpack__(**options)


def _require_plain_cupy(array: Any) -> None:
    kind, plain = type(array), sys.modules["cupy"].ndarray
    if kind is not plain and kind.__array_ufunc__ is not plain.__array_ufunc__:
        raise TypeError(
            f"a {kind.__name__} is a subclass whose own __array_ufunc__ would be ignored: "
            "pass its view(type=cupy.ndarray) if its values are all that matters"
        )
    # CuPy would round such a stride down without a word, and its own kernels fault on one.
    if any(
        n > 1 and step % array.itemsize for n, step in zip(array.shape, array.strides, strict=True)
    ):
        raise ValueError(
            f"a CuPy array's strides must be whole elements, but got {array.strides} bytes for "
            f"{array.dtype}"
        )


def empty(like: Any, shape: tuple[int, ...], byte_strides: tuple[int, ...], dtype: str) -> object:
    cupy = sys.modules["cupy"]
    with like.device:
        memory = cupy.empty(shape, dtype).data
        return cupy.ndarray(shape, dtype, memory, byte_strides)


def adopt(like: Any, exported: object) -> object:
    """The result as an array of `like`'s library, or as a bare DLPack object if it has none."""
    if _library(like) == "jax":
        return _adopt_for_jax(like, exported)
    if hasattr(like, "__array_namespace__"):
        namespace = like.__array_namespace__()
    else:
        namespace = sys.modules.get(_library(like))
    from_dlpack = getattr(namespace, "from_dlpack", None)
    return from_dlpack(exported) if from_dlpack else exported


def _adopt_for_jax(like: Any, exported: object) -> object:
    jax = sys.modules["jax"]
    result = (jax.numpy.from_dlpack if jax.config.jax_enable_x64 else _narrowed_for_jax)(exported)
    # DLPack knows only one CPU.
    return result if result.devices() == like.devices() else jax.device_put(result, *like.devices())


def _narrowed_for_jax(exported: object) -> Any:
    """JAX would cut 64 bits down to 32 without a word. Integers that fit lose nothing by it."""
    jax = sys.modules["jax"]
    with jax.enable_x64(True):
        wide = jax.numpy.from_dlpack(exported)
        if wide.dtype.itemsize < 8:
            return wide
        advice = "turn on jax_enable_x64, or convert it inside a fused function"
        if wide.dtype.kind == "f":
            raise TypeError(f"JAX cannot hold a float64 result: {advice}")
        narrow = wide.astype("int32")
        if (lost := narrow != wide).any():
            raise ValueError(f"JAX cannot hold the int64 result {wide[lost][0]}: {advice}")
        return narrow


def native_copy(array: Any) -> Any:
    """An aligned copy of a NumPy array in the machine's byte order, still broadcast as it was."""
    distinct = array[(*(slice(None if stride else 1) for stride in array.strides), ...)]
    copy = distinct.astype(array.dtype.newbyteorder("="))
    return sys.modules["numpy"].broadcast_to(copy, array.shape)


def copy_back(array: Any, copy: Any) -> None:
    sys.modules["numpy"].asarray(array)[...] = copy
