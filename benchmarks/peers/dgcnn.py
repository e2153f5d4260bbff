"""DGCNN and the loss of 3D-BEVIS's second stage, in PyTorch."""

import numpy as np
import torch

from benchmarks.peers import _networks
from benchmarks.peers._networks import DEVICE, section, to_channels, to_points

NEIGHBOURS, DROPOUT = 20, 0.3


class DGCNN(_networks.Network):
    def __init__(self, weights):
        super().__init__(weights, epsilon=1e-3)

    def normalised(self, scope, x):
        return self.layers[f"{scope}MaskedBatchNorm_0"](x).relu_()

    def block(self, name, x):
        return self.normalised(f"{name}/", self.layers[f"{name}/Dense_0"](x))

    def edge_conv(self, name, x, space):
        with torch.no_grad():
            closeness = torch.baddbmm(-space.square().sum(-1)[:, None], space, space.mT, alpha=2)
            neighbours = closeness.topk(NEIGHBOURS, sorted=False).indices
            neighbours += x.shape[1] * torch.arange(len(x), device=x.device)[:, None, None]
        others = x.flatten(0, 1).index_select(0, neighbours.flatten())
        others, own = others.unflatten(0, neighbours.shape), x[:, :, None]
        edges = torch.cat([own.expand_as(others), others - own], -1).permute(0, 3, 1, 2)
        edges = self.normalised(f"{name}/", self.layers[f"{name}/joined"](edges))
        if f"{name}/DenseBlock_0/Dense_0" in self.layers:
            edges = self.block(f"{name}/DenseBlock_0", edges)
        return self.maximum(edges.permute(0, 2, 3, 1), 2)

    def maximum(self, x, axis):
        """Kept indices make the gradient cheaper, and the forward pass dearer."""
        return x.max(axis).values if self.training else x.amax(axis)

    def forward(self, features, seeds, kept=None):
        x, space, levels = torch.cat([features, seeds], -1), features[..., 6:], []
        for level in range(3):
            x = space = self.edge_conv(f"EdgeConv_{level}", x, space)
            levels.append(x)
        local = torch.cat(levels, -1)
        pooled = self.maximum(to_points(self.block("DenseBlock_0", to_channels(local))), 1)
        x = torch.cat([local, pooled[:, None].expand(-1, local.shape[1], -1)], -1)
        x = self.block("DenseBlock_1", self.normalised("", self.layers["joined"](to_channels(x))))
        if self.training:
            x = x * to_channels(kept) / (1 - DROPOUT)
        return to_points(self.layers["semantic"](x)), to_points(self.layers["instance"](x))


def _with_joined_kernels(inputs):
    """Ours keeps a layer on a concatenation as two kernels."""
    weights = section(inputs, "weights/")
    halves = [(f"params/EdgeConv_{level}", "centre", "difference") for level in range(3)]
    for scope, *names in [*halves, ("params", "local", "global")]:
        kernels = [weights.pop(f"{scope}/{name}/kernel") for name in names]
        weights[f"{scope}/joined/kernel"] = np.vstack(kernels)
    return weights


def inference(inputs):
    network = DGCNN(_with_joined_kernels(inputs))
    return _networks.inference(network, [inputs["clouds/features"], inputs["clouds/seeds"]], 1)


def training(inputs):
    network = DGCNN(_with_joined_kernels(inputs))
    optimizer = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
    class_weights = torch.tensor(inputs["class_weights"], device=DEVICE)

    def loss(batch):
        logits, embeddings = network(batch["features"], batch["seeds"], batch["kept"])
        distance = (embeddings - batch["targets"]).norm(dim=-1)
        semantic = _networks.cross_entropy(logits, batch["semantic"], class_weights)
        return semantic + _networks.mean_where(distance, batch["has_target"])

    return _networks.training(network, optimizer, loss, section(inputs, "clouds/"))
