"""Writes tests/fixtures/pytorch: what PyTorch's two ONNX exporters spell out, with PyTorch's outputs."""

from pathlib import Path

import onnx
import torch
from torch import nn
from torch.nn import functional

FOLDER = Path(__file__).resolve().parent.parent / "fixtures/pytorch"
SAMPLES = 3
SHAPE = (1, 6, 8)


class Spellings(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.layer_norm, self.attention = nn.LayerNorm(8), nn.MultiheadAttention(8, 2, batch_first=True)
        self.gain, self.channel_gain, self.channel_bias = (nn.Parameter(torch.ones(n)) for n in (8, (6, 1), (6, 1)))

    def rms_norm(self, x: torch.Tensor) -> torch.Tensor:
        return self.gain * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))

    def channels_first_norm(self, x: torch.Tensor) -> torch.Tensor:
        mean = x.mean(1, keepdim=True)
        spread = torch.sqrt((x - mean).pow(2).mean(1, keepdim=True) + 1e-6)
        return self.channel_gain * ((x - mean) / spread) + self.channel_bias

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        norms = self.layer_norm(x), self.rms_norm(x), self.channels_first_norm(x)
        q, k, v = (each.view(1, 6, 2, 4).transpose(1, 2) for each in norms)
        future = torch.ones(6, 6).tril() == 0
        return (
            self.attention(x, x, x, need_weights=False)[0],
            functional.scaled_dot_product_attention(q, k, v, is_causal=True),
            (k @ v.transpose(-2, -1) / 2).masked_fill(future, float("-inf")).softmax(-1) @ q,
        )


def write(folder: Path, opset: int, *, dynamo: bool) -> None:
    torch.manual_seed(opset)
    module, samples = Spellings().eval(), [torch.randn(SHAPE) for _ in range(SAMPLES)]
    for parameter in module.parameters():
        nn.init.uniform_(parameter, -1, 1)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "model.onnx"
    torch.onnx.export(module, (samples[0],), path, opset_version=opset, dynamo=dynamo, external_data=False)

    # The exporter's notes name folders of this computer.
    model = onnx.load(path)
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer, *graph.value_info):
        part.ClearField("metadata_props")
    onnx.save(model, path)
    (folder / "inputs.bin").write_bytes(b"".join(x.numpy().tobytes() for x in samples))
    (folder / "expected.bin").write_bytes(b"".join(y.detach().numpy().tobytes() for x in samples for y in module(x)))


if __name__ == "__main__":
    write(FOLDER / "torchscript", 14, dynamo=False)
    write(FOLDER / "dynamo", 18, dynamo=True)
