"""Plans some calls with tuning on, and prints each one's winners. It runs on every release."""

import json
import sys

import tilery as ty


def calls(device):
    def array(*shape, dtype="float32"):
        return ty.Spec(shape, dtype, device)

    narrow = array(300, 2000, dtype="bfloat16")
    heads = array(1, 4, 8, 64, dtype="bfloat16"), *[array(1, 2, 900, 64, dtype="bfloat16")] * 2
    yield "softmax", [narrow], {}
    yield "sum", [array(5000, 40)], {"axis": 0}
    yield "cumsum", [array(20, 9000)], {"axis": 1}
    yield "layer_norm", [narrow, array(2000, dtype="bfloat16")], {}
    yield "cross_entropy", [narrow, array(300, dtype="int64")], {"reduction": "none"}
    yield "linear", [array(8, 512), array(200, 512), array(200)], {}
    yield "attention", heads, {"causal": True}
    yield "conv2d", [array(1, 16, 12, 12), array(8, 16, 3, 3)], {"padding": 1}


winners = {}
for name, arguments, options in calls(sys.argv[1]):
    kernels = ty.plan(name, *arguments, tune=True, **options).kernels
    winners[name] = [f"{kernel.schedule}: {kernel.configuration}" for kernel in kernels]
print(json.dumps(winners))
