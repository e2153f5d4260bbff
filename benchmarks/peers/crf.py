"""JSIS3D's released CRF, on Krähenbühl and Koltun's C++ library."""

import numpy as np
from pydensecrf import densecrf


def smooth(xyz, rgb, label, count):
    unary = np.full((count, len(label)), -np.log(0.5 / (count - 1)), np.float32)
    unary[label, np.arange(len(label))] = -np.log(0.5)
    position, colour = xyz.T / 0.2, rgb.T / 255 / 0.04
    field = densecrf.DenseCRF(len(label), count)
    field.setUnaryEnergy(unary)
    field.addPairwiseEnergy(np.ascontiguousarray(position, np.float32), compat=3)
    field.addPairwiseEnergy(np.ascontiguousarray([*position, *colour], np.float32), compat=10)
    return np.asarray(field.inference(5)).argmax(axis=0)


def smooth_both(xyz, rgb, instance, semantic, classes):
    return {
        "instance": smooth(xyz, rgb, instance, instance.max() + 1),
        "semantic": smooth(xyz, rgb, semantic, int(classes)),
    }


def released(inputs):
    return {"C++": lambda: smooth_both(**inputs)}
