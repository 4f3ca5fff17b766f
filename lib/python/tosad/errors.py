"""The exceptions. Each one's message names the cause and the place."""


class Error(Exception):
    """The base of all that tosad raises."""


class GraphError(Error, ValueError):
    """The bytes are not a TOSA graph, or the graph breaks a rule of TOSA."""


class UnsupportedError(Error):
    """The graph uses something that tosad lacks, or is past one of its limits."""


class InputError(Error, ValueError):
    """An input or an option has the wrong name, shape or value."""


class UnpredictableError(Error, ArithmeticError):
    """A REQUIRE failed, such as by an integer overflow, so TOSA defines no result."""
