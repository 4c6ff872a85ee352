"""The slow paths of the array exchange: other DLPack libraries, and NumPy arrays to be copied."""

import sys
from typing import Any

DLPACK_GPUS = (2, 13)
_LEGACY_DEFAULT_STREAM = 1


def _library(array: object) -> str:
    return type(array).__module__.partition(".")[0]


def is_stream_ordered(array: object) -> bool:
    """Whether the array's library has a current stream, and an allocator that we can use on it."""
    return _library(array) == "cupy"


def is_immutable(array: object) -> bool:
    return _library(array) in ("jax", "jaxlib")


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
    require_values(array)
    options: dict[str, int] = {}
    if array.__dlpack_device__()[0] in DLPACK_GPUS:
        options["stream"] = current_stream(array) or _LEGACY_DEFAULT_STREAM
    try:
        return array.__dlpack__(max_version=(1, 1), **options)
    except TypeError:
        return array.__dlpack__(**options)


def empty(like: Any, shape: tuple[int, ...], byte_strides: tuple[int, ...], dtype: str) -> object:
    cupy = sys.modules["cupy"]
    with like.device:
        memory = cupy.empty(shape, dtype).data
        return cupy.ndarray(shape, dtype, memory, byte_strides)


def adopt(like: Any, exported: object) -> object:
    """The result as an array of `like`'s library, or as a bare DLPack object if it has none."""
    if hasattr(like, "__array_namespace__"):
        namespace = like.__array_namespace__()
    else:
        namespace = sys.modules.get(_library(like))
    from_dlpack = getattr(namespace, "from_dlpack", None)
    if is_immutable(like) and not sys.modules["jax"].config.jax_enable_x64:
        return _narrowed_for_jax(exported)
    return from_dlpack(exported) if from_dlpack else exported


def _narrowed_for_jax(exported: object) -> object:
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
