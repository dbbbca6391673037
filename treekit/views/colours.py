"""Class colours that remain distinguishable under colour vision deficiency."""

import itertools
from functools import cache

import numpy as np
from numpy.typing import NDArray

# Okabe and Ito's colour-universal set, with grey for black so that outlines show against it.
_BASE_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#444444")
_MAX_COLOURS = 64
# Linear RGB as seen with normal vision, protanopia, deuteranopia and tritanopia (Machado, Oliveira and Fernandes 2009).
_VISION_MATRICES = np.array(
    [
        np.eye(3),
        [[0.152286, 1.052583, -0.204868], [0.114503, 0.786281, 0.099216], [-0.003882, -0.048116, 1.051998]],
        [[0.367322, 0.860646, -0.227968], [0.280085, 0.672501, 0.047413], [-0.011820, 0.042940, 0.968881]],
        [[1.255528, -0.076749, -0.178779], [-0.078411, 0.930809, 0.147602], [0.004733, 0.691367, 0.303900]],
    ]
)
# Ottosson's Oklab, in which distance follows perceived difference.
_TO_CONES = np.array([[0.412221, 0.536333, 0.051446], [0.211903, 0.680700, 0.107397], [0.088302, 0.281719, 0.629979]])
_TO_OKLAB = np.array(
    [[0.210454, 0.793618, -0.004072], [1.977998, -2.428592, 0.450594], [0.025904, 0.782772, -0.808676]]
)


def get_class_colours(n: int) -> list[str]:
    """Return `n` colours as "#rrggbb". A class's colour does not depend on `n`; after 64 they repeat."""
    return list(
        itertools.islice(itertools.cycle(_BASE_PALETTE if n <= len(_BASE_PALETTE) else _build_extended_palette()), n)
    )


@cache
def _build_extended_palette() -> tuple[str, ...]:
    """Greedily add the colour with the largest minimum distance to the palette over all `_VISION_MATRICES`."""
    channel_values = [f"{value:02x}" for value in range(0, 256, 17)]
    candidates = ["#" + "".join(rgb) for rgb in itertools.product(channel_values, repeat=3)]
    coordinates = _to_oklab(candidates)

    def compute_distances(colour: str) -> NDArray[np.float64]:
        return np.linalg.norm(coordinates - _to_oklab([colour]), axis=2).min(axis=0)

    palette = list(_BASE_PALETTE)
    min_distances = np.min([compute_distances(colour) for colour in palette], axis=0)
    min_distances[(coordinates[0, :, 0] < 0.25) | (coordinates[0, :, 0] > 0.9)] = (
        0  # too close to the text or background colour
    )
    while len(palette) < _MAX_COLOURS:
        palette.append(candidates[min_distances.argmax()])
        min_distances = np.minimum(min_distances, compute_distances(palette[-1]))
    return tuple(palette)


def _to_oklab(colours: list[str]) -> NDArray[np.float64]:
    """Return Oklab coordinates of shape (n_vision_types, n_colours, 3)."""
    rgb = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    return np.cbrt((linear @ _VISION_MATRICES.mT).clip(0, 1) @ _TO_CONES.T) @ _TO_OKLAB.T
