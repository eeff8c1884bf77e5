"""Unconditional Gaussian fields on a regular lattice, by circulant embedding.

A covariance of short range is wrapped round a torus a little larger than the lattice. One of long
range would need a huge torus, so it is split by wavelength. The short waves are drawn on a small
torus. The long waves are smooth enough to be drawn on a few nodes and interpolated. In both cases
the resulting covariance is checked against the one that was asked for.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, linalg

from geostat_assess.errors import InputError
from geostat_assess.samplers.white_noise import white_noise
from geostat_assess.solvers.covariance import Covariance
from geostat_assess.variogram.families import FAMILIES, distance_at
from geostat_assess.variogram.model import Structure, Variogram

TOLERANCE = 2e-3  # of the semivariance, at every lag
_NEGLIGIBLE = 1e-5  # correlation
_SMALL_TORUS = 2**15
_MAX_TORUS = 2**27
_FILTER_ORDER = 6
_BAND = 1.55  # the low-pass filter is negligible beyond this multiple of its wavenumber
_SPARE_NODES = 6
# The torus is padded by these multiples of the filter's inverse wavenumber, until one is accurate.
_PADDINGS = (12.0, 22.0, 36.0, 64.0)
_NODE_COUNTS = (150, 225, 320, 450, 640, 900, 1_250, 1_800, 2_500, 3_600)
# Factoring the covariance of n nodes takes as long as the draws on a torus of this times n³ cells.
_FACTORING = 4e-4


@dataclass(frozen=True)
class Lattice:
    """A regular lattice, whose node (row, column) lies at ``origin + (column, row) * step``.

    `origin`, `step` and `size` are each in the order (x, y).
    """

    origin: np.ndarray
    step: np.ndarray  # signed
    size: np.ndarray  # columns, rows

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return int(self.size[1]), int(self.size[0])

    @property
    def count(self) -> int:
        """Number of nodes."""
        return int(self.size.prod())

    @property
    def extent(self) -> np.ndarray:
        """Width and height."""
        return self.size * np.abs(self.step)

    def positions(self, points: np.ndarray) -> np.ndarray:
        """Fractional (column, row) of (n, 2) points."""
        return (points - self.origin) / self.step

    def flat(self, positions: np.ndarray) -> np.ndarray:
        """Node numbers of whole (..., 2) positions."""
        return positions[..., 1] * self.size[0] + positions[..., 0]

    def points(self, nodes: np.ndarray) -> np.ndarray:
        """Coordinates of node numbers."""
        rows, columns = np.divmod(nodes, self.size[0])
        return self.origin + np.column_stack([columns, rows]) * self.step

    @classmethod
    def around(cls, points: np.ndarray, step: np.ndarray, margin: int) -> "Lattice":
        """The smallest lattice through the first point that covers all, with a margin of nodes."""
        positions = (points - points[0]) / step
        low = np.floor(positions.min(axis=0) + 1e-3) - margin
        high = np.ceil(positions.max(axis=0) - 1e-3) + margin
        return cls(points[0] + low * step, step, (high - low + 1).astype(np.int64))


@dataclass(frozen=True)
class _LongWaves:
    """A smooth field: correlated values on a few nodes, interpolated along each axis."""

    rows: np.ndarray  # (lattice rows, node rows)
    columns: np.ndarray  # (lattice columns, node columns)
    factor: np.ndarray  # (node rows, node columns, rank)

    def draw(self, random: np.random.Generator) -> np.ndarray:
        nodes = self.factor @ random.standard_normal(self.factor.shape[2])
        return self.rows @ nodes @ self.columns.T

    def loadings(self, positions: np.ndarray) -> np.ndarray:
        weights = self.rows[positions[:, 1], :, None] * self.columns[positions[:, 0], None, :]
        return weights.reshape(len(positions), -1) @ self.factor.reshape(weights[0].size, -1)


class Embedding:
    """Draws one structure of a variogram on a lattice.

    The nugget is not drawn. It only counts towards the semivariance by which errors are judged.

    Attributes
    ----------
    error : float
        The largest error found in the semivariance of the draws, as a share of the true one.
    """

    def __init__(self, structure: Structure, nugget: float, lattice: Lattice) -> None:
        self.lattice = lattice
        covariance = Variogram(nugget, [structure]).compiled()
        continuous = covariance.without_nugget()
        reach = distance_at(structure.family, structure.shape, _NEGLIGIBLE)
        reach *= np.hypot(*np.linalg.inv(structure.axes()).T)
        plain = lattice.size + np.ceil(reach / np.abs(lattice.step))
        # The kink at the end of a bounded family is neither a short wave nor smooth.
        kinked = FAMILIES[structure.family].bounded and reach.max() < lattice.extent.max()
        splits = _splits(lattice) if plain.prod() > _SMALL_TORUS and not kinked else []
        whole = [(plain.prod(), 0, 0.0)] * bool(plain.prod() <= max(_MAX_TORUS, 4 * lattice.count))
        for _, nodes, padding in sorted(splits + whole):  # the least work first
            if nodes:
                parts = _split(continuous, lattice, nodes, padding)
            else:
                parts = _fast(plain), _wrapped_spectrum(continuous, lattice, _fast(plain)), None
            if self._adopt(covariance, *parts):
                return
        raise InputError(
            f"The structure ({structure}) cannot be simulated accurately on {lattice.count:,} "
            "cells. Use larger cells, a nugget, or a shorter scale."
        )

    def draw(self, random: np.random.Generator) -> np.ndarray:
        """One field: (rows, columns), float32."""
        rows, columns = self.lattice.shape
        noise = white_noise(random, self._amplitudes.size).reshape(self._amplitudes.shape)
        noise *= self._amplitudes
        waves = fft.ifft(noise.view(np.complex64), axis=0, norm="forward", overwrite_x=True)
        field = fft.irfft(waves[:rows], self._torus[0], axis=1, norm="forward")[:, :columns]
        return field if self._long is None else field + self._long.draw(random).astype(np.float32)

    def _adopt(
        self,
        covariance: Covariance,
        torus: np.ndarray,
        spectrum: np.ndarray,
        long: _LongWaves | None,
    ) -> bool:
        """Store an embedding for `draw`, and return whether its error is within the tolerance."""
        self._torus, self._long = torus, long
        self.error = _error(covariance, self.lattice, fft.irfft2(spectrum, torus[::-1]), long)
        # The real inverse transform drops the imaginary half of the columns that have no mirror.
        halves = np.where(2 * np.arange(spectrum.shape[1]) % torus[0] == 0, 1.0, 0.5)
        amplitudes = np.sqrt(spectrum * halves / torus.prod()).astype(np.float32)
        self._amplitudes = np.repeat(amplitudes, 2, axis=1)
        return self.error <= TOLERANCE


def _fast(size: np.ndarray) -> np.ndarray:
    """Round each length up to one for which the FFT is fast."""
    return np.array([fft.next_fast_len(int(length), real=True) for length in size])


def _at_offsets(
    covariance: Covariance, lattice: Lattice, columns: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Covariances at all combinations of whole lags: (rows, columns)."""
    dx, dy = columns * lattice.step[0], rows * lattice.step[1]
    return covariance.between(np.c_[np.zeros(len(dy)), -dy], np.c_[dx, np.zeros(len(dx))])


def _wrapped_spectrum(covariance: Covariance, lattice: Lattice, torus: np.ndarray) -> np.ndarray:
    """Eigenvalues of the covariance summed over its periodic images, which is never indefinite."""
    columns, rows = np.arange(torus[0]), np.arange(torus[1])
    wrapped = np.zeros(torus[::-1])
    for image in np.ndindex(2, 2):
        shift = image * torus
        wrapped += _at_offsets(covariance, lattice, columns - shift[0], rows - shift[1])
    return fft.rfft2(wrapped).real.clip(0)


def _wavenumber(lattice: Lattice, nodes: int) -> float:
    """The filter's wavenumber if this many nodes are to carry the long waves."""
    a, b = lattice.extent * _BAND / 2
    return float(np.roots([a * b, _SPARE_NODES * (a + b), _SPARE_NODES**2 - nodes]).max())


def _split_torus(lattice: Lattice, nodes: int, padding: float) -> np.ndarray:
    pad = padding / _wavenumber(lattice, nodes) / np.abs(lattice.step)
    return _fast(lattice.size + np.ceil(pad))


def _splits(lattice: Lattice) -> list[tuple[float, int, float]]:
    """The candidate splits, as (work, nodes, padding).

    They are the cheapest split at each padding, and the one with the most nodes and padding.
    """
    choices = [(_NODE_COUNTS, padding) for padding in _PADDINGS]
    return [
        min((_split_cost(lattice, nodes, padding), nodes, padding) for nodes in counts)
        for counts, padding in [*choices, (_NODE_COUNTS[-1:], _PADDINGS[-1])]
    ]


def _split_cost(lattice: Lattice, nodes: int, padding: float) -> float:
    """The work of a split, as the number of cells of a plain torus that would take as long.

    Fewer nodes are quicker to factor, but leave longer waves to the torus, which must be wider.
    """
    torus = _split_torus(lattice, nodes, padding)
    filtering = 2 * (torus - lattice.size).prod()
    return float(torus.prod() + filtering + _FACTORING * nodes**3)


def _split(
    covariance: Covariance, lattice: Lattice, nodes: int, padding: float
) -> tuple[np.ndarray, np.ndarray, _LongWaves | None]:
    """The torus, the spectrum of the short waves on it, and the long waves."""
    torus, wavenumber = _split_torus(lattice, nodes, padding), _wavenumber(lattice, nodes)
    spectrum = _short_spectrum(covariance, lattice, torus, wavenumber)
    counts = wavenumber * _BAND / 2 * lattice.extent + _SPARE_NODES
    (columns, x), (rows, y) = map(_interpolation, lattice.size, counts.round().astype(int))
    dx = (x[:, None] - x)[None, :, None, :]
    dy = (y[:, None] - y)[:, None, :, None]
    short = fft.irfft2(spectrum, torus[::-1])[dy, dx]
    rest = covariance.at(dx * lattice.step[0], dy * lattice.step[1]) - short
    values, vectors = linalg.eigh(rest.reshape(len(x) * len(y), -1), driver="evd")
    kept = values > 1e-15 * np.abs(values).max()
    factor = (vectors[:, kept] * np.sqrt(values[kept])).reshape(len(y), len(x), -1)
    return torus, spectrum, _LongWaves(rows, columns, factor)


def _short_spectrum(
    covariance: Covariance, lattice: Lattice, torus: np.ndarray, wavenumber: float
) -> np.ndarray:
    """High-pass the covariance on a wider window, taper it, and wrap it round the torus."""
    pad = torus - lattice.size
    window = _fast(4 * pad)
    columns, rows = (np.rint(fft.fftfreq(n) * n).astype(int) for n in window)
    kx = 2 * np.pi * fft.rfftfreq(window[0], abs(lattice.step[0])) / wavenumber
    ky = 2 * np.pi * fft.fftfreq(window[1], abs(lattice.step[1]))[:, None] / wavenumber
    high_pass = -np.expm1(-(kx**_FILTER_ORDER) - ky**_FILTER_ORDER)
    spectrum = fft.rfft2(_at_offsets(covariance, lattice, columns, rows)) * high_pass
    short = fft.irfft2(spectrum, window[::-1])
    short *= np.exp(-((columns / pad[0]) ** 8)) * np.exp(-((rows / pad[1]) ** 8))[:, None]
    cells = (rows % torus[1])[:, None] * torus[0] + columns % torus[0]
    wrapped = np.bincount(cells.ravel(), short.ravel(), torus.prod()).reshape(torus[::-1])
    return fft.rfft2(wrapped).real.clip(0)


def _interpolation(length: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A (length, count) matrix of polynomial interpolation, and the nodes that it starts from."""
    if count >= length:
        return np.eye(length), np.arange(length)
    polynomials = np.polynomial.chebyshev.chebvander(np.linspace(-1, 1, length), count - 1)
    basis = np.linalg.qr(polynomials)[0]
    nodes = np.sort(linalg.qr(basis.T, mode="r", pivoting=True)[1][:count])
    return np.linalg.solve(basis[nodes].T, basis.T).T, nodes


def _error(
    covariance: Covariance, lattice: Lattice, short: np.ndarray, long: _LongWaves | None
) -> float:
    """The largest relative error of the semivariance, in random pairs of nodes at many lags."""
    random = np.random.default_rng(0)
    count = 600
    first = random.integers(lattice.size, size=(count, 2))
    lags = lattice.size.max() ** random.uniform(0, 1.2, (count, 1)) * random.normal(size=(count, 2))
    second = (first + lags.round()).clip(0, lattice.size - 1).astype(int)
    dx, dy = (second - first).T
    wanted = covariance.sill - covariance.without_nugget().at(
        dx * lattice.step[0], dy * lattice.step[1]
    )
    found = covariance.nugget + short[0, 0] - short[dy, dx]
    if long is not None:
        found += np.sum((long.loadings(first) - long.loadings(second)) ** 2, axis=1) / 2
    return float(np.max(np.abs(found - wanted) / (wanted + 1e-6 * wanted.max() + 1e-300)))
