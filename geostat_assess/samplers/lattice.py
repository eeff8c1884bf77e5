"""A regular lattice of nodes."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Lattice:
    """Node (row, column) lies at ``origin + (column, row) * step``. Pairs are (x, y)."""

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
