"""Runs TOSA graphs exactly and quickly, with NumPy in and out.

>>> outputs = tosad.Model("model.tosa").run(picture)
"""

from . import reference_model
from ._card import Class
from ._library import version as _version
from ._model import Model, Operator, Session
from ._tensors import Scale, Tensor
from .errors import Error, GraphError, InputError, UnpredictableError, UnsupportedError

__version__: str = _version().decode()
__all__ = [
    "Class",
    "Error",
    "GraphError",
    "InputError",
    "Model",
    "Operator",
    "Scale",
    "Session",
    "Tensor",
    "UnpredictableError",
    "UnsupportedError",
    "reference_model",
]
