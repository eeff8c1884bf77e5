"""Principal components of the features, for all together or separately for each group."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from geostat_assess.errors import InputError
from geostat_assess.interpretation.features import Patterns, number_matrix, numeric_features
from geostat_assess.interpretation.space import Space, spreads

_LEADING_SHARE = 0.9
_MOST_LEADING = 6


class PrincipalComponents(Space):
    """A feature space that rotates each group of features onto all its principal components.

    The largest loading of each component is positive, so signs do not depend on the solver.

    Parameters
    ----------
    groups : dict of str to columns, or columns, optional
        Columns are given as names or as patterns such as ``"ndvi*"``. The components of a named
        group are called "name PC1", "name PC2" and so on. Default: one group of all numeric
        columns except x and y.
    standardize : bool
        Whether to divide each feature by its standard deviation first.

    Attributes
    ----------
    loadings_ : DataFrame of shape (n_inputs, n_components)
        The eigenvectors, each of length 1.
    variance_ : DataFrame
        For each component its ``group``, its ``share`` of that group's variance and the
        ``cumulative`` share.

    References
    ----------
    Brenning (2023), Machine Learning.

    Examples
    --------
    >>> X = pd.DataFrame({"b1": [1, 2, 3, 4], "b2": [1, 3, 2, 4], "slope": [5, 0, 1, 2]})
    >>> PrincipalComponents({"bands": "b*"}).fit(X).variance_.round(2)
               group  share  cumulative
    bands PC1  bands    0.9         0.9
    bands PC2  bands    0.1         1.0
    """

    def __init__(
        self, groups: Mapping[str, Patterns] | Patterns | None = None, *, standardize: bool = True
    ) -> None:
        self.groups = groups
        self.standardize = standardize

    def _prepare(self, table: pd.DataFrame) -> tuple[list[str], list[str]]:
        columns = self._group_columns(table)
        inputs = [name for names in columns.values() for name in names]
        values = number_matrix(table, inputs)
        self._centres = values.mean(axis=0)
        self._scales = spreads(values) if self.standardize else np.ones(len(inputs))
        scaled = pd.DataFrame((values - self._centres) / self._scales, columns=inputs)
        axes = {
            group: _principal_axes(scaled[names].to_numpy()) for group, names in columns.items()
        }
        self._rotation = block_diag(*(vectors for _, vectors in axes.values()))
        self.variance_ = pd.concat([_shares(group, own) for group, (own, _) in axes.items()])
        return inputs, list(self.variance_.index)

    def _group_columns(self, table: pd.DataFrame) -> dict[str, list[str]]:
        groups = self.groups if isinstance(self.groups, Mapping) else {"": self.groups}
        if not groups:
            raise InputError("groups is empty. Name a group, as in {'bands': 'b*'}.")
        columns = {
            group: numeric_features(table, patterns, f"Group {group!r}" if group else "groups")
            for group, patterns in groups.items()
        }
        owner: dict[str, str] = {}
        for group, name in ((key, name) for key, names in columns.items() for name in names):
            if owner.setdefault(name, group) != group:
                raise InputError(
                    f"Column {name!r} is in the groups {owner[name]!r} and {group!r}. Narrow "
                    "one of the patterns."
                )
        return columns

    def _forward(self, table: pd.DataFrame) -> np.ndarray:
        return (number_matrix(table, self.inputs_) - self._centres) / self._scales @ self._rotation

    def _backward(self, table: pd.DataFrame) -> np.ndarray:
        scaled = number_matrix(table, self.components_) @ self._rotation.T
        return scaled * self._scales + self._centres

    def _loadings(self, table: pd.DataFrame) -> np.ndarray:
        return self._rotation

    def _leading(self) -> list[str]:
        needed = self.variance_.query(f"cumulative - share < {_LEADING_SHARE}")
        return list(needed.groupby("group").head(_MOST_LEADING).index)


def _principal_axes(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the variances in descending order, and a full orthogonal basis even if collinear."""
    variances, vectors = np.linalg.eigh(centred.T @ centred / len(centred))
    sizes = np.abs(vectors)
    # The loadings of two standardised features are always equal in size. The tolerance keeps
    # rounding errors from deciding which of them sets the sign.
    largest = (sizes >= sizes.max(axis=0) - 1e-8).argmax(axis=0)
    signs = np.sign(vectors[largest, np.arange(len(vectors))])
    return variances[::-1].clip(0), (vectors * signs)[:, ::-1]


def _shares(group: str, variances: np.ndarray) -> pd.DataFrame:
    share = variances / (variances.sum() or 1)
    names = [f"{group} PC{rank}".strip() for rank in range(1, len(share) + 1)]
    return pd.DataFrame({"group": group, "share": share, "cumulative": share.cumsum()}, names)
