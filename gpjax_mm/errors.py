"""The error that bad input raises."""


class InputError(ValueError):
    """A fault in a user's file or request. Its message is one line: the culprit and the cause."""


class UsageError(InputError):
    """A request that is wrong whatever its files hold."""
