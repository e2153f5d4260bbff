"""The sparse U-Net in spconv. torch.compile cannot trace its layers.

On several threads, spconv 2.3.8's own CPU loops give wrong results that vary from call to call.
So they get one thread, while its matrix products and all other layers get every core.
"""

import itertools
from functools import partial

import numpy as np
import spconv.pytorch as spconv
import torch
from threadpoolctl import ThreadpoolController
from torch import nn

from benchmarks.peers._networks import DEVICE, section

OPENMP = ThreadpoolController().select(user_api="openmp")


class Layers:
    """Makes layers from Flax's arrays, which number the norms and the mixers in order of use."""

    def __init__(self, weights):
        self.weights = {name: torch.tensor(x) for name, x in weights.items()}
        self.norms, self.mixers = itertools.count(), itertools.count()

    def activation(self):
        name = f"MaskedBatchNorm_{next(self.norms)}"
        norm = nn.BatchNorm1d(len(self.weights[f"params/{name}/scale"]), eps=1e-3)
        norm.weight.data = self.weights[f"params/{name}/scale"]
        norm.bias.data = self.weights[f"params/{name}/bias"]
        norm.running_mean = self.weights[f"batch_stats/{name}/mean"]
        norm.running_var = self.weights[f"batch_stats/{name}/variance"]
        return norm, nn.ReLU(inplace=True)

    def submanifold(self, name, level):
        kernel = self.weights[f"params/{name}"].unflatten(0, (3, 3, 3, -1))
        return convolution(spconv.SubMConv3d, kernel, f"neighbours{level}")

    def down(self, level):
        kernel = self.weights[f"params/down{level}"].unflatten(0, (2, 2, 2, -1))
        return convolution(spconv.SparseConv3d, kernel, f"children{level}", stride=2)

    def up(self, level):
        kernel = self.weights[f"params/up{level}"].unflatten(1, (2, 2, 2, -1)).movedim(0, 3)
        return convolution(spconv.SparseInverseConv3d, kernel, f"children{level}")

    def mixer(self):
        kernel = self.weights[f"params/Dense_{next(self.mixers)}/kernel"]
        layer = nn.Linear(*kernel.shape, bias=False)
        layer.weight.data = kernel.T.contiguous()
        return layer


def convolution(kind, kernel, key, **options):
    """`kernel` is (x, y, z, inputs, outputs). Layers with one key share their tables."""
    layer = kind(*kernel.shape[3:], len(kernel), bias=False, indice_key=key, **options)
    layer.weight.data = kernel.movedim(4, 0).contiguous()
    forward = layer.forward

    def without_races(x):
        with OPENMP.limit(limits=1):
            return forward(x)

    if DEVICE == "cpu":
        layer.forward = without_races
    return layer


class Block(spconv.SparseModule):
    def __init__(self, layers, name, level):
        super().__init__()
        halves = ((*layers.activation(), layers.submanifold(name + half, level)) for half in "ab")
        self.change = spconv.SparseSequential(*itertools.chain(*halves))

    def forward(self, x):
        return x.replace_feature(self.change(x).features.add_(x.features))


class Level(spconv.SparseModule):
    def __init__(self, layers, level, levels, blocks):
        super().__init__()

        def side(name):
            parts = (Block(layers, f"{name}{level}_{block}", level) for block in range(blocks))
            return spconv.SparseSequential(*parts)

        self.encode, self.below = side("encode"), None
        if level + 1 < levels:
            self.below = spconv.SparseSequential(
                *layers.activation(),
                layers.down(level),
                Level(layers, level + 1, levels, blocks),
                *layers.activation(),
                layers.up(level),
            )
            self.mix, self.decode = layers.mixer(), side("decode")

    def forward(self, x):
        x = self.encode(x)
        if self.below is None:
            return x
        both = torch.hstack([x.features, self.below(x).features])
        return self.decode(x.replace_feature(self.mix(both)))


def inference(inputs):
    layers, levels = Layers(section(inputs, "weights/")), len(inputs["widths"])
    network = spconv.SparseSequential(
        layers.submanifold("stem", 0),
        Level(layers, 0, levels, int(inputs["blocks"])),
        *layers.activation(),
    )
    network.to(DEVICE).eval()
    indices = torch.tensor(np.pad(inputs["cells"], [(0, 0), (1, 0)]))
    features = torch.tensor(inputs["features"])
    shape = ((inputs["cells"].max(axis=0) >> levels) + 1 << levels).tolist()  # Halves evenly.

    @torch.inference_mode()
    def run(threads):
        torch.set_num_threads(threads)  # This also gives MKL a count apart from OpenMP's.
        x = spconv.SparseConvTensor(features.to(DEVICE), indices.to(DEVICE), shape, 1)
        return {"features": network(x).features.cpu().numpy()}

    return {"eager": partial(run, torch.get_num_threads()), "one thread": partial(run, 1)}
