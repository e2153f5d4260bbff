"""What the PyTorch networks share: layers made from Flax's arrays, and the timed calls.

Features are (batch, channels, height, width) with channels last in memory, and a layer on points
is a 1 x 1 convolution. That is PyTorch's fastest form on a CPU.
"""

import functools
import itertools

import numpy as np
import torch
from torch import nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def section(arrays, prefix):
    return {name.removeprefix(prefix): x for name, x in arrays.items() if name.startswith(prefix)}


class Network(nn.Module):
    """Has a convolution for each kernel, and a batch normalisation for each scale.

    `weights` has Flax's names, such as "params/local/Linear_0/kernel".
    """

    def __init__(self, weights, epsilon):
        super().__init__()
        self.layers, self.by_name = nn.ModuleDict(), {}
        params = {name: torch.tensor(x) for name, x in section(weights, "params/").items()}
        for name, x in params.items():
            path, _, kind = name.rpartition("/")
            if kind == "kernel":
                x = (x if x.ndim == 4 else x[None, None]).permute(3, 2, 0, 1)
                layer = nn.Conv2d(x.shape[1], len(x), x.shape[2], padding=x.shape[2] // 2)
            elif kind == "scale":
                layer = nn.BatchNorm2d(len(x), epsilon)
                layer.running_mean = torch.tensor(weights[f"batch_stats/{path}/mean"])
                layer.running_var = torch.tensor(weights[f"batch_stats/{path}/variance"])
            else:
                continue
            layer.weight = self.by_name[name] = nn.Parameter(x.contiguous())
            if f"{path}/bias" in params:
                layer.bias = self.by_name[f"{path}/bias"] = nn.Parameter(params[f"{path}/bias"])
            elif kind == "kernel":
                layer.bias = None
            else:
                layer.bias.requires_grad = False
            self.layers[path] = layer
        self.to(DEVICE, memory_format=torch.channels_last).eval()


def to_channels(x):
    """(batch, points, channels) as an image one pixel wide, without a copy."""
    return x[:, :, None].permute(0, 3, 1, 2)


def to_points(x):
    return x.flatten(2).transpose(1, 2)


def inference(forward, arrays, rows_per_call):
    """`forward` returns logits and embeddings. A CPU is fastest on a few rows at a time."""
    size = rows_per_call if DEVICE == "cpu" else len(arrays[0])

    def predict(*chunk):
        logits, embeddings = forward(*chunk)
        return logits.softmax(-1), embeddings

    @torch.no_grad()
    def run(predict):
        chunks = zip(*(torch.as_tensor(x, device=DEVICE).split(size) for x in arrays), strict=True)
        results = zip(*(predict(*chunk) for chunk in chunks), strict=True)
        probabilities, embeddings = (torch.cat(x).cpu().numpy() for x in results)
        return {"probabilities": probabilities, "embeddings": embeddings}

    compiled = torch.compile(predict, options={"freezing": True})
    return {"eager": lambda: run(predict), "compiled": lambda: run(compiled)}


def training(network, optimizer, loss, batch):
    """The first step also returns the new weights and the optimiser's running gradients."""
    network.train()
    steps = itertools.count()

    def step(loss):
        tensors = {name: torch.as_tensor(x, device=DEVICE) for name, x in batch.items()}
        for x in tensors.values():  # One compiled program serves both batch sizes.
            torch._dynamo.maybe_mark_dynamic(x, 0)
        optimizer.zero_grad()
        total = loss(tensors)
        total.backward()
        optimizer.step()
        results = {"loss": np.array(total.item())}
        if next(steps) == 0:
            for name, parameter in network.by_name.items():
                state = optimizer.state[parameter]
                moment = state.get("exp_avg", state.get("momentum_buffer"))
                results[f"params/{name}"] = _as_flax(parameter)
                results[f"moment/{name}"] = _as_flax(moment)
        return results

    losses = {"eager": loss, "compiled": torch.compile(loss)}
    return {name: functools.partial(step, loss) for name, loss in losses.items()}


def _as_flax(x):
    return (x.permute(2, 3, 1, 0) if x.ndim == 4 else x).detach().flatten().cpu().numpy().copy()


def cross_entropy(logits, labels, weights=None):
    """Classes are on the last axis."""
    return nn.functional.cross_entropy(
        logits.flatten(0, -2), labels.flatten().long(), weights, ignore_index=-1
    )


def mean_where(values, mask):
    return (values * mask).sum() / mask.sum().clamp(min=1)
