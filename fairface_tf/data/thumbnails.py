"""Small grey pictures of photos, and descriptions of them that a copy shares."""

from functools import cache

import cv2
import numpy as np
from scipy.fft import irfft2, rfft2

# Part of the keys of crops. Raise it with any change to `thumbnail` or `close_up`.
THUMBNAIL_VERSION = 2
SIDE = 48
# A tilted photo is often cut, or its canvas enlarged, so each is also described zoomed.
ZOOMS = (1.0, 1.07, 1.15, 0.88)

_LEAST_FACE = 32  # pixels; a smaller one shows too little to compare
_COARSE = SIDE // 2
_RADII = np.linspace(0.14, 0.74, 6) * _COARSE / 2
_WAVES, _ANGLES = 9, 72


def thumbnail(photo: np.ndarray, box: np.ndarray | None = None) -> np.ndarray:
    """(SIDE, SIDE) uint8 of a photo, or of the part in `box`: one photo may give several faces."""
    part = np.atleast_3d(_inside(photo, box))
    grey = cv2.cvtColor(part, cv2.COLOR_RGB2GRAY) if part.shape[2] >= 3 else part[..., 0]
    return cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def close_up(photo: np.ndarray, box: np.ndarray | None, face: np.ndarray) -> np.ndarray:
    """A thumbnail of the `face` box if it is a small part of the `thumbnail`, and else zeros.

    A fixed camera's photos of different people differ in little else.
    """
    side = face[2:].max()
    if not _LEAST_FACE <= side < 0.5 * max(_inside(photo, box).shape[:2]):
        return np.zeros((SIDE, SIDE), np.uint8)
    return thumbnail(photo, np.array([*(face[:2] + (face[2:] - side) / 2), side, side]))


def _inside(photo: np.ndarray, box: np.ndarray | None) -> np.ndarray:
    if box is None:
        return photo
    (left, top), (right, bottom) = np.array([box[:2], box[:2] + box[2:]], int).clip(0)
    part = photo[top:bottom, left:right]
    return part if part.size else photo


def blur(pictures: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur of the last two axes, which is quickest as two products at this size."""
    matrix = _blurring(pictures.shape[-1], sigma)
    return matrix @ pictures @ matrix.T


def evenly_lit(thumbnails: np.ndarray) -> np.ndarray:
    """Half-size pictures with the same brightness and contrast everywhere."""
    halving = np.repeat(np.eye(_COARSE, dtype=np.float32), 2, axis=1) / 2
    coarse = halving @ thumbnails.astype(np.float32) @ halving.T
    detail = blur(coarse, 0.7) - blur(coarse, 1.5)
    energy = blur(detail**2, 1.5)
    return detail / np.sqrt(
        energy + 0.1 * energy[..., 6:-6, 6:-6].mean(axis=(-2, -1), keepdims=True) + 0.01
    )


def ring_waves(lit: np.ndarray) -> np.ndarray:
    """Fourier coefficients round rings about the centre: (pictures, zooms, rings, waves).

    Turning a picture shifts their phases, and mirroring it conjugates them.
    """
    waves = (lit.reshape(len(lit), -1) @ _ring_sampling()).view(np.complex64)
    return _unit(waves.reshape(len(lit), len(ZOOMS), -1)).reshape(len(lit), len(ZOOMS), -1, _WAVES)


def descriptors(thumbnails: np.ndarray, name: str) -> np.ndarray:
    """One of DESCRIPTORS: (pictures, views, values) of length 1, blind to mirroring and light."""
    mean, spread = _over_noise(name)
    return _unit((DESCRIPTORS[name](thumbnails) - mean) / spread)


def likely_shifts(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
    """For pairs of `evenly_lit` pictures: the best correlation, and its mirroring and (x, y)."""
    window = np.sqrt(_window(_COARSE))
    ours, theirs = (
        _unit((each * window).reshape(len(each), -1)).reshape(each.shape)
        for each in (first, second)
    )
    spectra = rfft2(ours).conj()[:, None] * rfft2(np.stack([theirs, theirs[..., ::-1]], axis=1))
    steps = np.arange(-3, 4)
    scores = irfft2(spectra)[:, :, steps[:, None], steps].reshape(len(first), -1)
    mirrored, y, x = np.unravel_index(scores.argmax(axis=1), (2, len(steps), len(steps)))
    return scores.max(axis=1), mirrored, steps[np.stack([x, y], axis=1)]


def likely_turns(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
    """For pairs of `ring_waves`: the best correlation, and its mirroring, angle and zoom."""
    zoomed = len(ZOOMS) - 1
    ours = first[:, [*range(zoomed + 1), *[0] * zoomed]]
    theirs = second[:, [*[0] * (zoomed + 1), *range(1, zoomed + 1)]]
    zooms = np.array([*ZOOMS, *(1 / zoom for zoom in ZOOMS[1:])])
    spectra = np.stack([(ours.conj() * each).sum(axis=2) for each in (theirs, theirs.conj())], 1)
    angles = np.arange(_ANGLES) * 2 * np.pi / _ANGLES
    turns = np.exp(1j * np.outer(np.arange(_WAVES), angles)).astype(np.complex64)
    scores = (spectra.reshape(-1, _WAVES) @ turns).real.reshape(len(first), -1)
    mirrored, zoom, angle = np.unravel_index(scores.argmax(axis=1), (2, len(zooms), _ANGLES))
    return scores.max(axis=1), mirrored, angles[angle], zooms[zoom]


def _rings(thumbnails: np.ndarray) -> np.ndarray:
    """Unchanged by turning, with a view for each zoom."""
    waves = ring_waves(evenly_lit(thumbnails))
    level, waves = waves[..., 0].real, waves[..., 1:]
    # Turning leaves the phases between rings as they are, and mirroring only changes their sign.
    between = np.concatenate([waves[:, :, gap:] * waves[:, :, :-gap].conj() for gap in (1, 2)], 2)
    between /= np.sqrt(np.abs(between)) + 1e-9
    parts = level, 1.5 * np.abs(waves), 0.7 * between.real, 0.7 * np.abs(between.imag)
    return _unit(np.concatenate([p.reshape(len(waves), len(ZOOMS), -1) for p in parts], axis=-1))


def _spectrum(thumbnails: np.ndarray) -> np.ndarray:
    """The strength of coarse waves, which a shift of the frame hardly changes."""
    pixels = thumbnails.astype(np.float32)
    strengths = np.abs(rfft2((blur(pixels, 0.7) - blur(pixels, 2.0)) * _window(SIDE)))
    down, across = np.nonzero(np.abs(np.hypot(*np.indices((10, 10))) - 5.5) < 4)
    # A mirror swaps the two.
    one, other = strengths[:, down, across], strengths[:, -down, across]
    slanted = (down > 0) & (across > 0)
    return _unit(np.concatenate([one + other, np.abs(one - other)[:, slanted]], axis=1))[:, None]


DESCRIPTORS = {"rings": _rings, "spectrum": _spectrum}


@cache
def _over_noise(name: str) -> tuple[np.ndarray, np.ndarray | int]:
    """Standardising by noise, not by the data set, gives a picture one descriptor in any set."""
    noise = np.random.default_rng(0).normal(0, 100, (3, 256, SIDE, SIDE)).astype(np.float32)
    # Like a photo, it is stronger at coarse scales.
    values = DESCRIPTORS[name](blur(noise[0], 1) + 2 * blur(noise[1], 2) + 4 * blur(noise[2], 4))
    return values.mean(axis=0), values.std(axis=0) if name == "spectrum" else 1


@cache
def _window(side: int) -> np.ndarray:
    fading = np.hanning(side + 2)[1:-1].astype(np.float32)
    return np.outer(fading, fading)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


@cache
def _blurring(side: int, sigma: float) -> np.ndarray:
    distances = np.subtract.outer(np.arange(side), np.arange(side)) / sigma
    weights = np.exp(-0.5 * distances**2) * (np.abs(distances) < 4)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


@cache
def _ring_sampling() -> np.ndarray:
    """From a picture's pixels to the real and imaginary parts of its `ring_waves`."""
    angles = np.arange(_ANGLES) * 2 * np.pi / _ANGLES
    radii = np.outer(np.reciprocal(ZOOMS), _RADII)[..., None]
    # Angles run from straight down, so that a mirror negates them.
    offsets = np.arange(_COARSE) - (_COARSE - 1) / 2
    across, down = (
        (1 - np.abs((radii * along(angles))[..., None] - offsets)).clip(0)
        for along in (np.sin, np.cos)
    )
    waves = np.exp(-1j * np.outer(angles, np.arange(_WAVES)))
    waves[:, 0] /= np.sqrt(2)
    sampling = np.einsum("zray,zrax,aw,r->yxzrw", down, across, waves, _RADII**0.5, optimize=True)
    return np.ascontiguousarray(sampling, np.complex64).reshape(_COARSE**2, -1).view(np.float32)
