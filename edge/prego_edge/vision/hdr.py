"""HDR pictures, as phones film them, in the colours that an ordinary camera gives.

The result is that of FFmpeg's `zscale` and `tonemap=hable`. PyAV has no `zscale`, and its swscale takes
seconds to prepare each file.
"""

from functools import cache

import numpy as np

PQ, HLG = 16, 18  # transfer characteristics, as H.273 numbers them
BT709 = 1  # colour primaries, likewise
WHITE_NITS, PEAK_NITS = 100, 1000
DISPLAY_GAMMA = 2.4

# BT.2087's matrix, for rows of blue, green and red.
_BT2020_TO_BT709 = np.array(
    [[1.1187, -0.0083, -0.0728], [-0.1006, 1.1329, -0.5876], [-0.0182, -0.1246, 1.6605]], np.float32
)


def tone_map(image: np.ndarray, transfer: int, primaries: int) -> np.ndarray:
    """From 16 bits of HLG or PQ to 8 bits of BT.709. Both are BGR."""
    light = _light_by_code(transfer).take(image)
    if primaries != BT709:
        light = (light.reshape(-1, 3) @ _BT2020_TO_BT709).reshape(image.shape)
    # One factor for a pixel's three colours keeps its hue.
    brightest = np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2].clip(1e-4))
    light *= (_hable(brightest) / (brightest * _hable(np.float32(PEAK_NITS / WHITE_NITS))))[..., None]
    return (255 * light.clip(0, 1) ** (1 / DISPLAY_GAMMA) + 0.5).astype(np.uint8)


@cache
def _light_by_code(transfer: int) -> np.ndarray:
    """BT.2100's curves, with 1 for an ordinary display's white."""
    code = np.linspace(0, 1, 1 << 16)
    if transfer == HLG:
        bright = (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = PEAK_NITS * np.where(code <= 0.5, code**2 / 3, bright) ** 1.2
    else:
        root = code ** (32 / 2523)
        nits = 10_000 * ((root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)
    return (nits / WHITE_NITS).astype(np.float32)


def _hable(light: np.ndarray | np.float32) -> np.ndarray | np.float32:
    """Hable's filmic curve."""
    return (light * (0.15 * light + 0.05) + 0.004) / (light * (0.15 * light + 0.5) + 0.06) - 0.02 / 0.3
