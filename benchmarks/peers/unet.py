"""3D-BEVIS's U-Net and its loss, in PyTorch."""

import torch
from torch.nn import functional

from benchmarks.peers import _networks
from benchmarks.peers._networks import DEVICE, section

LEVELS = 5


class UNet(_networks.Network):
    def __init__(self, weights):
        super().__init__(weights, epsilon=1e-3)

    def block(self, number, x):
        for layer in range(2):
            x = self.layers[f"ConvBlock_{number}/Conv_{layer}"](x)
            x = self.layers[f"ConvBlock_{number}/MaskedBatchNorm_{layer}"](x).relu_()
        return x

    def forward(self, image):
        x, skips = image.permute(0, 3, 1, 2), []
        for level in range(LEVELS - 1):
            skips.append(self.block(level, x))
            x = functional.max_pool2d(skips[-1], 2)
        x = self.block(LEVELS - 1, x)
        for level, skip in enumerate(reversed(skips)):
            x = functional.interpolate(self.layers[f"Dense_{level}"](x), scale_factor=2)
            x = self.block(LEVELS + level, torch.cat([x, skip], 1))
        return [self.layers[head](x).permute(0, 2, 3, 1) for head in ("semantic", "instance")]


def pair_loss(embeddings, sampled, delta_var=0.5, delta_dist=1.5):
    pixels = sampled.flatten(1).long()
    x = embeddings.flatten(1, 2).take_along_dim(pixels.clamp(min=0)[..., None], 1)
    norms = x.square().sum(-1)
    distance = (norms[:, :, None] + norms[:, None] - 2 * x @ x.mT).clamp(min=1e-12).sqrt()
    valid = (pixels >= 0)[:, :, None] & (pixels >= 0)[:, None]
    place = torch.arange(pixels.shape[1], device=x.device)
    same = place[:, None] // sampled.shape[2] == place // sampled.shape[2]
    return (
        _networks.mean_where(
            (distance - delta_var).relu(), valid & same & (place[:, None] != place)
        ),
        _networks.mean_where((delta_dist - distance).relu(), valid & ~same),
    )


def inference(inputs):
    network, image = UNet(section(inputs, "weights/")), torch.tensor(inputs["image"])

    def embed(image):
        return network(image)[1]

    @torch.no_grad()
    def run(embed):
        return {"embeddings": embed(image.to(DEVICE)).cpu().numpy()}

    compiled = torch.compile(embed, options={"freezing": True})
    return {"eager": lambda: run(embed), "compiled": lambda: run(compiled)}


def training(inputs):
    network = UNet(section(inputs, "weights/"))
    optimizer = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
    class_weights = torch.tensor(inputs["class_weights"], device=DEVICE)

    def loss(batch):
        logits, embeddings = network(batch["image"])
        var, dist = pair_loss(embeddings, batch["sampled"])
        semantic = _networks.cross_entropy(logits, batch["semantic"], class_weights)
        return 4 * var + 20 * dist + semantic

    return _networks.training(network, optimizer, loss, section(inputs, "batch/"))
