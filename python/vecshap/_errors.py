"""The exceptions vecshap raises. Each is also the built-in that a caller would expect."""


class VecshapError(Exception):
    """Base of every error that vecshap raises on purpose."""


class InputError(VecshapError, ValueError):
    """Rows or an argument have a wrong value or shape."""


class InputTypeError(VecshapError, TypeError):
    """Rows or an argument have a wrong type."""


class ModelError(VecshapError, ValueError):
    """A model is unfitted, corrupt or unreadable."""


class UnsupportedModelError(ModelError, TypeError):
    """A model is sound, but not one that this explainer can compute exactly."""


class AdditivityError(VecshapError, ValueError):
    """Values did not add up to the model's output."""


class TooLargeError(VecshapError, MemoryError, ValueError):
    """A job is past a stated limit, or its result cannot fit in memory."""
