"""What the bare arithmetic of MT-PNet and of the U-Net takes in XLA, with no other work."""

import time

import jax
import numpy as np

from benchmarks.rows import _networks, mtpnet, unet


def seconds(function, *shapes):
    arguments = [jax.device_put(np.ones(shape, np.float32)) for shape in shapes]
    compiled, times = jax.jit(function), []
    for _ in range(12):
        start = time.perf_counter()
        jax.block_until_ready(compiled(*arguments))
        times.append(time.perf_counter() - start)
    return np.median(times[2:])


def convolve(x, kernel):
    layout = "NHWC", "HWIO", "NHWC"
    return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)


def convolutions(views, side):
    """The seconds of all 3 x 3 layers: forward, and for the gradients of inputs and kernels."""
    widths, total = unet.CONFIG.unet.widths, np.zeros(3)
    for level, width in enumerate(widths):
        down = [widths[level - 1]] if level else []  # The layer on the image is left out.
        for inputs in [*down, width, *[2 * width, width] * (level < len(widths) - 1)]:
            x, y = ((views, side >> level, side >> level, c) for c in (inputs, width))
            kernel = 3, 3, inputs, width
            gradients = (
                seconds(lambda x, k, y, i=i: jax.vjp(convolve, x, k)[1](y)[i], x, kernel, y)
                for i in range(2)
            )
            total += seconds(convolve, x, kernel), *gradients
    return total


def main():
    rate = 2 * 2048**3 / seconds(jax.numpy.matmul, (2048, 2048), (2048, 2048))
    inputs = mtpnet.batch_and_weights(1)
    window = inputs["batch/features"], inputs["batch/valid"]
    network = jax.jit(mtpnet.stage().model.apply)
    work = network.lower(_networks.nested(inputs, "weights"), *window).cost_analysis()["flops"]
    print(f"A large matrix product: {rate / 1e9:.0f} GFLOP/s")
    print(f"An MT-PNet window: {work / 1e9:.1f} GFLOP, {work / rate * 1e3:.1f} ms at that rate")
    for views, side in ((1, 256), (2, 192), (8, 192)):
        shown = ", ".join(f"{part * 1e3:.0f}" for part in convolutions(views, side))
        print(f"U-Net, {views} x {side}: forward, input gradient, kernel gradient: {shown} ms")


if __name__ == "__main__":
    main()
