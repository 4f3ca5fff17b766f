"""ExecuTorch's own TOSA test pipelines, on whole networks. Run with `-p tosad.reference_model`."""

from __future__ import annotations

from typing import Any, Callable

import pytest
import torch
import torchvision
import tosad
from executorch.backends.arm.ao_ext import MXFPOpConfig
from executorch.backends.arm.test.ops.mxfp.common import MXFPTosaPipelineFP
from executorch.backends.arm.test.tester.test_pipeline import TosaPipelineFP, TosaPipelineINT
from torch import nn

Network = tuple[Callable[[], Any], tuple[int, ...]]


def convolutions() -> Any:
    layers = nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 8, 3, groups=8)
    return nn.Sequential(*layers, nn.Hardswish(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(72, 10))


def perceptron() -> Any:
    return nn.Sequential(nn.Linear(16, 32), nn.Tanh(), nn.Linear(32, 4), nn.Sigmoid())


NETWORKS: dict[str, Network] = {
    "perceptron": (perceptron, (2, 16)),
    "convolutions": (convolutions, (1, 3, 16, 16)),
    "encoder": (lambda: nn.TransformerEncoderLayer(32, 4, 64, activation="gelu"), (8, 1, 32)),
    "resnet18": (torchvision.models.resnet18, (1, 3, 64, 64)),
    "squeezenet": (torchvision.models.squeezenet1_1, (1, 3, 67, 67)),
}
PIPELINES = {"int8": TosaPipelineINT, "fp32": TosaPipelineFP}
# TOSA's integers end up two steps from PyTorch's simulation here, under Arm's module too.
TOLERANCES: dict[tuple[str, str], dict[str, Any]] = {("resnet18", "int8"): {"qtol": 2}}


def run_pipeline(network: str, numbers: str) -> None:
    torch.manual_seed(0)
    make, shape = NETWORKS[network]
    tolerances = TOLERANCES.get((network, numbers), {})
    PIPELINES[numbers](make().eval(), (torch.randn(shape),), [], [], **tolerances).run()


def intercept(patch: pytest.MonkeyPatch, spoil: bool) -> list[object]:
    """Returns a list that grows by each call's status."""
    statuses: list[object] = []
    real = tosad.reference_model.run

    def run(*arguments: Any, **options: Any) -> Any:
        outputs, status = real(*arguments, **options)
        statuses.append(status)
        if spoil:
            outputs[0].flat[0] += -9 if outputs[0].flat[0] > 0 else 9
        return outputs, status

    patch.setattr(tosad.reference_model, "run", run)
    return statuses


@pytest.mark.parametrize("numbers", PIPELINES)
@pytest.mark.parametrize("network", NETWORKS)
def test_passes(network: str, numbers: str, monkeypatch: pytest.MonkeyPatch) -> None:
    statuses = intercept(monkeypatch, spoil=False)
    run_pipeline(network, numbers)
    assert statuses, "ExecuTorch did not call tosad"


@pytest.mark.parametrize("weights", [torch.float8_e4m3fn, torch.float4_e2m1fn_x2], ids=str)
@pytest.mark.parametrize("activations", [torch.float32, torch.bfloat16], ids=str)
def test_mxfp_passes(weights: Any, activations: Any, monkeypatch: pytest.MonkeyPatch) -> None:
    statuses = intercept(monkeypatch, spoil=False)
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(64, 96), nn.ReLU(), nn.Linear(96, 32))
    MXFPTosaPipelineFP(
        network.to(activations).eval(),
        (torch.randn(5, 64).to(activations),),
        aten_op="torch.ops.tosa_mxfp.linear.default",
        filter_fn=lambda module, _: isinstance(module, nn.Linear),
        frobenius_threshold=0.3,
        cosine_threshold=0.95,
        mxfp_config=MXFPOpConfig(weight_dtype=weights),
        tosa_version="1.1",
        tosa_extensions=["bf16", "mxfp"],
    ).run()
    assert statuses, "ExecuTorch did not call tosad"


@pytest.mark.parametrize("numbers", PIPELINES)
def test_fails_on_a_spoiled_result(numbers: str, monkeypatch: pytest.MonkeyPatch) -> None:
    intercept(monkeypatch, spoil=True)
    with pytest.raises(AssertionError, match="does not match"):
        run_pipeline("perceptron", numbers)
