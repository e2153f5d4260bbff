"""JSIS3D's MT-PNet and its loss, in PyTorch."""

import torch
from torch.nn import functional

from benchmarks.peers import _networks
from benchmarks.peers._networks import section, to_channels, to_points


class MTPNet(_networks.Network):
    """`MTPNet(weights)(features)`: logits and embeddings for (windows, points, 9) features.

    If `sample` is given, only so many of each window's points are pooled.
    """

    def __init__(self, weights):
        super().__init__(weights, epsilon=1e-5)

    def mlp(self, name, x):
        layer = 0
        while f"{name}/Linear_{layer}" in self.layers:
            x = self.layers[f"{name}/Linear_{layer}"](x)
            x = self.layers[f"{name}/MaskedBatchNorm_{layer}"](x).relu_()
            layer += 1
        return x

    def pooled(self, name, x, sample):
        x = self.mlp(name, x[:, :, :sample])
        return functional.max_pool2d(x, x.shape[2:]) if self.training else x.amax(2, keepdim=True)

    def transform(self, name, x, sample):
        channels = x.shape[1]
        summary = self.mlp(f"{name}/MLP_1", self.pooled(f"{name}/MLP_0", x, sample))
        matrix = self.layers[f"{name}/Linear_0"](summary).reshape(-1, channels, channels)
        return to_channels(to_points(x) @ (matrix + torch.eye(channels, device=x.device)).mT)

    def forward(self, features, sample=None):
        x = self.mlp("local", self.transform("input_transform", to_channels(features), sample))
        local = self.transform("feature_transform", x, sample)
        pooled = self.pooled("global", local, sample).flatten(1)[:, None]
        x = torch.cat([pooled.expand(-1, local.shape[2], -1), to_points(local)], -1)
        x = self.mlp("fusion", to_channels(x))
        return to_points(self.layers["semantic"](x)), to_points(self.layers["instance"](x))


def discriminative_loss(embeddings, instance, slots, delta_v=0.5, delta_d=1.5):
    member = (instance[..., None] == torch.arange(slots, device=instance.device)).float()
    sizes = member.sum(1)
    present = sizes > 0
    count = present.sum(1).clamp(min=1)
    share = member / sizes.clamp(min=1)[:, None]
    centroids = share.mT @ embeddings
    pull = ((member @ centroids - embeddings).norm(dim=-1) - delta_v).relu().square()
    pull = (pull * share.sum(2)).sum(1) / count
    others = ~torch.eye(slots, dtype=torch.bool, device=instance.device)
    pairs = present[:, :, None] & present[:, None] & others
    push = (2 * delta_d - (centroids[:, :, None] - centroids[:, None]).norm(dim=-1)).relu().square()
    push = (push * pairs).sum((1, 2)) / pairs.sum((1, 2)).clamp(min=1)
    reg = centroids.norm(dim=-1).sum(1) / count
    return _networks.mean_where(pull + push + 1e-3 * reg, present.any(1))


def inference(inputs):
    return _networks.inference(MTPNet(section(inputs, "weights/")), [inputs["batch/features"]], 1)


def training(inputs):
    network = MTPNet(section(inputs, "weights/"))
    optimizer = torch.optim.SGD(network.parameters(), 0.01, 0.9, weight_decay=5e-4, fused=True)

    def loss(batch):
        logits, embeddings = network(batch["features"])
        semantic = _networks.cross_entropy(logits, batch["semantic"])
        return semantic + discriminative_loss(embeddings, batch["instance"], slots=64)

    return _networks.training(network, optimizer, loss, section(inputs, "batch/"))
