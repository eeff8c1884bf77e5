"""Let an estimator have a parameter called `transform`."""

import inspect
from typing import Any


class TransformParameter:
    """Keeps the parameter out of attribute look-up.

    scikit-learn takes anything with a `transform` attribute for a transformer, and calls it.
    Read the parameter with ``get_params()["transform"]``.
    """

    @property
    def transform(self) -> Any:
        raise AttributeError(
            f"{type(self).__name__} is not a transformer. The parameter is "
            "get_params()['transform'], and the fitted transform is transform_."
        )

    @transform.setter
    def transform(self, value: Any) -> None:
        self._transform = value

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name, none of which is itself an estimator."""
        names = sorted(inspect.signature(type(self)).parameters)
        return {
            name: getattr(self, "_transform" if name == "transform" else name) for name in names
        }
