"""Writes the VGF and .pte files of tests/fuzz/seeds, which the tests of their readers use too.

Needs: pip install 'executorch[ethos-u]==1.6.*' ai-ml-sdk-model-converter==0.11.0
It prints what PyTorch gives for each program, which is what pte.c expects.
"""

import copy
import subprocess
import sys
from pathlib import Path

import executorch.kernels.quantized  # noqa: F401
import torch
from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
from executorch.backends.arm.quantizer import TOSAQuantizer, get_symmetric_quantization_config
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
from executorch.backends.arm.vgf import VgfCompileSpec, VgfPartitioner
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from executorch.exir.passes.quantize_io_pass import QuantizeInputs, QuantizeOutputs
from torch import nn, tensor
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

SEEDS = Path(__file__).parents[1] / "fuzz/seeds"

OPEN = """func.func @main(%x: tensor<1x?x?x1xi8>) -> tensor<1x?x?x2xi8> {
  %w = "tosa.const"() <{values = dense<[[[[2]]], [[[-3]]]]> : tensor<2x1x1x1xi8>}>
    : () -> tensor<2x1x1x1xi8>
  %b = "tosa.const"() <{values = dense<[10, 0]> : tensor<2xi32>}> : () -> tensor<2xi32>
  %z = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %0 = tosa.conv2d %x, %w, %b, %z, %z {acc_type = i32, dilation = array<i64: 1, 1>,
    pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>}
    : (tensor<1x?x?x1xi8>, tensor<2x1x1x1xi8>, tensor<2xi32>, tensor<1xi8>, tensor<1xi8>)
    -> tensor<1x?x?x2xi32>
  %1 = tosa.cast %0 : (tensor<1x?x?x2xi32>) -> tensor<1x?x?x2xi8>
  %2 = tosa.clamp %1 {min_val = -10 : i8, max_val = 17 : i8}
    : (tensor<1x?x?x2xi8>) -> tensor<1x?x?x2xi8>
  return %2 : tensor<1x?x?x2xi8>
}"""

TABLE = f"""func.func @main(%x: tensor<3xi8>) -> tensor<3xi8> {{
  %t = "tosa.const"() <{{values = dense<{list(range(127, -129, -1))}> : tensor<256xi8>}}>
    : () -> tensor<256xi8>
  %0 = tosa.table %x, %t : (tensor<3xi8>, tensor<256xi8>) -> tensor<3xi8>
  return %0 : tensor<3xi8>
}}"""

SHADER = """func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>
  %1 = "tosa.custom"(%0) <{domain_name = "com.arm.VulkanCustomShader", operator_name = "warp",
    implementation_attrs = "{\\"entry_point\\": \\"main\\", \\"workgroup_sizes\\": [1, 1, 1], %s}"}>
    : (tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}""".replace(
    "%s",
    ", ".join(
        f'\\"{side}_0_binding\\": {binding}, \\"{side}_0_descriptorset\\": 0, '
        f'\\"{side}_0_vkformat\\": \\"VK_FORMAT_R32_SFLOAT\\", '
        f'\\"{side}_0_vkdescriptortype\\": \\"VK_DESCRIPTOR_TYPE_TENSOR_ARM\\"'
        for binding, side in enumerate(("input", "output"))
    ),
)


def convert(name, text):
    converter = Path(sys.executable).with_name("model-converter")
    command = [converter, "--emit-debug-info", "-o", SEEDS / f"graph-vgf/{name}.vgf"]
    subprocess.run(command, input=text.encode(), check=True)


class Pair(nn.Module):
    def forward(self, x, y):
        total = x + y
        return {"product": total * y, "parts": (x.relu(), total)}


class Channels(nn.Module):
    def forward(self, picture):
        weights = tensor([[1.0, 10.0], [-1.0, 0.0]]).view(2, 2, 1, 1)
        return nn.functional.conv2d(picture, weights)


class Rows(nn.Module):
    def forward(self, rows):
        return rows.abs().sum(1)


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", tensor([10.0, 20.0]))

    def forward(self, x):
        self.total.add_(x)
        return self.total * 2


class Casts(nn.Module):
    def forward(self, pixels, ticks, changed):
        changed.add_(1)
        return pixels.float() + ticks.float()


class Sorted(nn.Module):
    def forward(self, x):
        return x.abs().sort()[0].neg().topk(1)[0]


def export(name, model, inputs, partitioner, *, shapes=None, int8=False, bare=False):
    program = torch.export.export(model, copy.deepcopy(inputs), dynamic_shapes=shapes)
    if int8:
        quantizer = TOSAQuantizer(TosaCompileSpec("TOSA-1.0+INT"))
        quantizer.set_global(get_symmetric_quantization_config())
        observed = prepare_pt2e(program.module(check_guards=False), quantizer)
        observed(*inputs)
        program = torch.export.export(convert_pt2e(observed), inputs)
    print(name, copy.deepcopy(program).module()(*copy.deepcopy(inputs)))
    config = EdgeCompileConfig(_check_ir_validity=False)
    edge = to_edge_transform_and_lower(program, partitioner=[partitioner], compile_config=config)
    if bare:
        edge = edge.transform([QuantizeInputs(edge, [0]), QuantizeOutputs(edge, [0])])
    passes = [InitializedMutableBufferPass(["total"])]
    written = edge.to_executorch(ExecutorchBackendConfig(passes=passes))
    (SEEDS / f"graph-pte/{name}.pte").write_bytes(written.buffer)


def tosa(profile):
    return TOSAPartitioner(TosaCompileSpec(f"TOSA-{profile}"))


def main():
    torch.set_printoptions(precision=6)
    convert("open", OPEN)
    convert("spectrum", (SEEDS / "graph-mlir/spectrum.mlir").read_text())
    convert("table", TABLE)
    convert("shader", SHADER)

    pair, rows = (tensor([1.0, -2.0]), tensor([3.0, 4.0])), (tensor([[1.0, -2.0], [3.0, 4.0]]),)
    picture = torch.arange(1.0, 9.0).view(1, 2, 2, 2).to(memory_format=torch.channels_last)
    casts = tensor([200, 1], dtype=torch.uint8), tensor([0, 1 << 33]), tensor([5.0, 6.0])
    export("pair", Pair(), pair, tosa("1.0+FP"))
    export("pair-int8", Pair(), pair, tosa("1.0+INT"), int8=True)
    export("pair-vgf", Pair(), pair, VgfPartitioner(VgfCompileSpec("TOSA-1.0+FP")))
    export("channels", Channels(), (picture,), tosa("1.0+FP"))
    export("open", Rows(), rows, tosa("1.1+FP+shape"), shapes=({0: torch.export.Dim("n", max=9)},))
    export("bare", Rows(), rows, tosa("1.0+INT"), int8=True, bare=True)
    export("buffer", Counter(), pair[:1], tosa("1.0+FP"))
    export("casts", Casts(), casts, tosa("1.0+FP"))
    export("sorted", Sorted(), pair[:1], tosa("1.0+FP"))
    export("npu", Rows(), rows, EthosUPartitioner(EthosUCompileSpec("ethos-u55-128")), int8=True)


if __name__ == "__main__":
    main()
