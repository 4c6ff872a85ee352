"""The rows of the benchmark: a kind of work, a dtype and the shapes of its inputs."""

import functools
from dataclasses import dataclass

import torch

from bench import convolutions, random_rows, sweep
from bench.cliffs import CLIFF_WORKS
from bench.kernels import KERNEL_WORKS
from bench.layers import LAYER_WORKS
from bench.products import PRODUCT_WORKS
from bench.training import TRAINING_WORKS, trained, with_cotangent
from bench.works import WORKS, Function, Work

_TINY = """
    add     float32  4x64 4x64
    layer_norm  float32  4x64 64 64
    swiglu      float32  4x64 4x64
"""

_TABLES = {
    "memory": """
        add             float32   8192x8192 8192x8192
        add_transposed  bfloat16  8192x8192 8192x8192
        gelu            bfloat16  16384x4096
        bias_relu       bfloat16  16384x4096 4096
        clamp_scalar    bfloat16  16384x4096
        clamp_tensor    bfloat16  16384x4096 4096 16384x1
        sum_all         float32   8192x8192
        sum_rows        bfloat16  32768x4096
        sum_rows        float32   4194304x17
        sum_cols        bfloat16  32768x4096
        mean_nhw        bfloat16  256x128x56x56
        max_rows        float32   65536x1024
        var_rows        bfloat16  32768x4096
        argmax_rows     bfloat16  4096x50257
        argmax_rows     float32   8x131072
        softmax         bfloat16  65536x1024
        softmax         bfloat16  16384x4096
        softmax         float32   16384x4096
        softmax         bfloat16  4096x50257
        softmax         bfloat16  1024x131072
        softmax         float32   8x131072
        softmax_cols    bfloat16  4096x16384
        layer_norm      bfloat16  65536x768 768 768
        layer_norm      bfloat16  16384x4096 4096 4096
        layer_norm      bfloat16  16384x5120 5120 5120
        layer_norm      float32   16384x4096 4096 4096
        rms_norm        bfloat16  16384x8192 8192
        swiglu          bfloat16  8192x14336 8192x14336
        add_rms_norm    bfloat16  16384x4096 16384x4096 4096
        masked_softmax  bfloat16  8x16x1024x1024 1024x1024
    """,
    "matrix": """
        matmul            bfloat16  4096x4096 4096x4096
        matmul            bfloat16  8192x8192 8192x8192
        matmul            bfloat16  8192x768 50257x768
        matmul            bfloat16  16x4096 14336x4096
        linear_gelu       bfloat16  16384x768 3072x768 3072
        causal_attention  bfloat16  4x32x4096x128 4x32x4096x128 4x32x4096x128
        conv2d            bfloat16  64x128x56x56 128x128x3x3
    """,
    "products": """
        matmul_nt   float32   2048x2048 2048x2048
        matmul_nt   float32   4096x4096 4096x4096
        matmul_nn   bfloat16  8192x3072 768x3072
        matmul_tn   bfloat16  3072x8192 768x8192
        matmul_tn   bfloat16  8192x4096 2048x4096
        fp8_rows    bfloat16  8192x4096 4096x4096
        fp8_rows    bfloat16  16x4096 14336x4096
        fp8_blocks  bfloat16  8192x4096 4096x4096
        int8        bfloat16  8192x4096 4096x4096
        int4        bfloat16  1x4096 14336x4096
        int4        bfloat16  16x4096 14336x4096
        int4        bfloat16  128x4096 14336x4096
        grouped     bfloat16  32768x2048 64x1536x2048
        grouped     bfloat16  256x2048 64x1536x2048
        gated_mlp   bfloat16  8192x2048 8192x2048 8192x2048 2048x8192
        linear_cross_entropy  bfloat16  8192x2048 128256x2048
    """,
    "training": """
        layer_norm     bfloat16  16384x4096 4096 4096
        rms_norm       bfloat16  16384x4096 4096
        softmax        bfloat16  16384x4096
        swiglu         bfloat16  16384x4096 16384x4096
        cross_entropy  bfloat16  8192x50257
    """,
    "layers": """
        conv2d                  bfloat16  128x128x28x28 128x128x3x3
        depthwise               bfloat16  128x96x56x56 96x1x7x7
        max_pool                bfloat16  128x64x112x112
        batch_norm_relu         bfloat16  128x256x56x56 256 256
        group_norm_silu         bfloat16  16x320x64x64 320 320
        dropout_add_layer_norm  bfloat16  16384x1024 16384x1024 1024 1024
        softmax_top8            float32   32768x128
        top50                   float32   64x128256
        sort                    float32   16384x1024
        top_p                   float32   64x128256
        sample                  float32   64x128256
    """,
    "kernels": """
        vector_add  float32   67108864 67108864
        transpose   bfloat16  8192x8192
        softmax     bfloat16  16384x4096
        layer_norm  bfloat16  16384x4096 4096 4096
        matmul      bfloat16  4096x4096 4096x4096
        causal_attention  bfloat16  4x32x4096x128 4x32x4096x128 4x32x4096x128
    """,
    "cliffs": """
        rnn            float32  256x8x512 512x512
        perceptron     float32  256x1024 16x1024x1024
        outer          float32  4096 4096
        matmul_triu    float32  2048x2048 2048x2048
        sum_middle     float32  256x1024x101
        argmax_middle  float32  256x1024x101
        softplus       float32  8192x4096
        selu           float32  8192x4096
        sigmoid        float32  8192x4096
        tanh           float32  8192x4096
    """,
    "host": _TINY,
    "cpu": """
        add           float32   4096x4096 4096x4096
        gelu          float32   2048x4096
        bias_relu     float32   2048x4096 4096
        clamp_tensor  float32   2048x4096 4096 2048x1
        softmax       float32   2048x4096
        swiglu        float32   2048x4096 2048x4096
        add_rms_norm  float32   2048x4096 2048x4096 4096
        sum_all       float32   4096x4096
        sum_cols      float32   4096x4096
        var_rows      float32   4096x4096
        argmax_rows   float32   256x50257
        softmax       float32   256x512
        layer_norm    float32   8192x768 768 768
        layer_norm    bfloat16  8192x768 768 768
    """,
    "cpu-matrix": """
        matmul  float32  1024x1024 1024x1024
    """,
    "cpu-products": """
        matmul_nt  bfloat16  512x2048 2048x2048
        matmul_nt  bfloat16  128x576 1536x576
        matmul_tn  bfloat16  768x256 3072x256
        int8       bfloat16  512x2048 2048x2048
    """,
    "cpu-training": """
        layer_norm     float32  8192x768 768 768
        softmax        float32  2048x4096
        swiglu         float32  2048x4096 2048x4096
        cross_entropy  float32  256x50257
    """,
    "cpu-kernels": """
        vector_add  float32  16777216 16777216
        transpose   float32  4096x4096
        softmax     float32  2048x4096
        layer_norm  float32  8192x768 768 768
        matmul      float32  1024x1024 1024x1024
    """,
    "cpu-cliffs": """
        gather_transposed  float32  2048x2048 2048x1
        gather_both        float32  2048x2048 2048x64
        normalize_50       float32  1250x1000
        tanh               float64  1024x1024
        power              float64  1024x1024
        power              float32  1024x1024
        remainder          float32  1024x1024
        square             int32    1024x1024
        floor_divide       int32    1024x1024
        stencil            float32  1024x1024
        costly_broadcast   float32  64x65536 65536
        sum_rows           float32  262144x12
        sum_rows           float32  65536x40
        max_rows           float32  4096x1024
    """,
    "cpu-host": _TINY,
}


@dataclass(frozen=True)
class Row:
    group: str
    name: str
    dtype: str
    shapes: tuple[tuple[int, ...], ...]
    view: str = ""
    """How the first input lies in memory, if it is not contiguous."""

    @property
    def work(self) -> Work:
        if self.group.endswith("sweep"):
            return sweep.work(self.name)
        works = {"kernels": KERNEL_WORKS, "training": TRAINING_WORKS, "layers": LAYER_WORKS}
        works |= {"convolutions": convolutions.WORKS, "cliffs": CLIFF_WORKS}
        works |= {"products": PRODUCT_WORKS, "layouts": PRODUCT_WORKS}
        return works.get(self.group.removeprefix("cpu-"), WORKS)[self.name]

    @property
    def device(self) -> str:
        return "cpu" if self.group.startswith("cpu") else "cuda"

    @property
    def label(self) -> str:
        shapes = dict.fromkeys("x".join(map(str, shape)) for shape in self.shapes)
        return f"{self.group} {self.name} {self.dtype} {','.join(shapes)} {self.view}".rstrip()

    @property
    def has_compiled_peer(self) -> bool:
        return not self.group.endswith(("random", "convolutions", "layouts", "cliffs", "sweep"))

    def inputs(self) -> list[torch.Tensor]:
        dtype = getattr(torch, self.dtype)
        draw = torch.randn if dtype.is_floating_point else functools.partial(torch.randint, 100)
        inputs = [draw(shape, dtype=dtype, device=self.device) for shape in self.shapes]
        order = self.work.memory_format
        inputs = [x.contiguous(memory_format=order) if x.dim() > 3 else x for x in inputs]
        if self.view:
            inputs[0] = random_rows.viewed(inputs[0], self.view)
        if self.work.prepare:
            return self.work.prepare(*inputs)
        return with_cotangent(self.name, self.work, inputs) if self.work.trains else inputs

    def whole(self, forward: Function) -> Function:
        """What is timed, given one way to compute the work."""
        return trained(forward) if self.work.trains else forward


def _parse(group: str, line: str) -> Row:
    name, dtype, *shapes = line.split()
    return Row(group, name, dtype, tuple(tuple(map(int, shape.split("x"))) for shape in shapes))


ROWS = [_parse(group, line) for group, text in _TABLES.items() for line in text.strip().split("\n")]
ROWS += [Row("random", *workload) for workload in random_rows.workloads(200)]
ROWS += [Row("convolutions", *workload) for workload in convolutions.WORKLOADS]
ROWS += [Row("layouts", name, "bfloat16", shapes) for name, shapes in random_rows.products(100)]


def swept(seed: int) -> list[Row]:
    return [
        Row(group, *workload)
        for group, device in (("sweep", "cuda"), ("cpu-sweep", "cpu"))
        for workload in sweep.workloads(seed, 300, device)
    ]
