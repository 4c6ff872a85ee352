"""Nine common operations, written in plain NumPy. Under `@ty.fuse` each becomes one kernel."""

import numpy as np

import tilery as ty


def softmax(x):
    e = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return e / np.sum(e, axis=-1, keepdims=True)


def layer_norm(x, weight, bias, eps=1e-5):
    centred = x - np.mean(x, axis=-1, keepdims=True)
    return centred / np.sqrt(np.var(x, axis=-1, keepdims=True) + eps) * weight + bias


def main():
    random = np.random.default_rng(0)
    x, y = random.standard_normal((2, 256, 512), np.float32)
    weight, bias = random.standard_normal((2, 512), np.float32)
    operations = {
        "add": (lambda x, y: x + y, x, y),
        "mul": (lambda x, y: x * y, x, y),
        "relu": (lambda x: np.maximum(x, 0), x),
        "softmax": (softmax, x),
        "sum": (lambda x: np.sum(x, axis=-1), x),
        "mean": (lambda x: np.mean(x, axis=-1), x),
        "max": (lambda x: np.max(x, axis=-1), x),
        "bias + relu": (lambda x, bias: np.maximum(x + bias, 0), x, bias),
        "layer norm": (layer_norm, x, weight, bias),
    }
    for name, (function, *inputs) in operations.items():
        fused = ty.fuse(function)
        exact = function(*(array.astype(np.float64) for array in inputs))
        error = np.abs(fused(*inputs) - exact).max() / np.abs(exact).max()
        kernels = ty.plan(fused, *inputs).kernels
        print(f"{name:12} {len(kernels)} kernel: {kernels[0].schedule:14} error {error:.1e}")
        if len(kernels) != 1 or not error < 1e-6:
            raise SystemExit(f"{name} should be one kernel, within 1e-6 of float64")


if __name__ == "__main__":
    main()
