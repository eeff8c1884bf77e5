from . import datasets as datasets
from .errors import InputError as InputError
from .grid.geometry import make_grid as make_grid
