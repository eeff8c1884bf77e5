"""Layers of a grid, filled window by window. Large ones live in a temporary file."""

import tempfile
import weakref
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from geostat_assess.parallel import slices

MOST_IN_MEMORY = 8_000_000  # cells
WINDOW_CELLS = 1_000_000


def row_windows(shape: tuple[int, ...]) -> list[slice]:
    """Bands of rows that are small enough to work on."""
    return slices(shape[0], max(1, WINDOW_CELLS // shape[1]))


def read_windows(layer: xr.DataArray | xr.Variable) -> Iterator[tuple[slice, np.ndarray]]:
    """The bands of rows of a (y, x) layer, each with its values."""
    for rows in row_windows(layer.shape):
        yield rows, layer[rows].values


class Layer:
    """A (y, x) array whose rows are written once each, and then read as a variable."""

    def __init__(self, shape: tuple[int, ...], dtype: Any = float) -> None:
        large = shape[0] * shape[1] > MOST_IN_MEMORY
        self._values = _OnDisk(shape, np.dtype(dtype)) if large else np.empty(shape, dtype)

    def __setitem__(self, rows: slice, values: np.ndarray) -> None:
        self._values[rows] = values

    def variable(self, attrs: dict[str, Any] | None = None) -> xr.Variable:
        """The layer as an xarray variable. One that is kept on disk is read on demand."""
        data: Any = self._values
        if isinstance(data, _OnDisk):
            lazy: Any = indexing.LazilyIndexedArray(data)
            data = indexing.CopyOnWriteArray(lazy)
        return xr.Variable(("y", "x"), data, attrs)


class _OnDisk(BackendArray):
    """An array in an unnamed temporary file, which disappears even if the process is killed."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.shape, self.dtype = shape, dtype
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  (it lives as long as the array)
        weakref.finalize(self, self._file.close)

    def __setitem__(self, rows: slice, values: np.ndarray) -> None:
        # Writing through a memory map would kill the process if the disk were full.
        try:
            self._file.seek(rows.start * self.shape[1] * self.dtype.itemsize)
            self._file.write(np.ascontiguousarray(values, self.dtype).data)
            self._file.flush()
        except OSError as error:
            raise OSError(
                f"A large layer cannot be kept in {tempfile.gettempdir()}: {error.strerror}. Free "
                "some space, or name another folder in TMPDIR."
            ) from error

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def __deepcopy__(self, memo: dict) -> Self:
        return self

    def __getstate__(self) -> np.ndarray:
        return self._read(())

    def __setstate__(self, values: np.ndarray) -> None:
        _OnDisk.__init__(self, values.shape, values.dtype)
        self[0:] = values

    def _read(self, key: tuple) -> np.ndarray:
        return np.array(np.memmap(self._file, self.dtype, "r", shape=self.shape)[key])
