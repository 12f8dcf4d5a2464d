"""Failures that a user can mend. Each message says what, where and what to do, on one line."""


class EdgewhaleError(Exception):
    """Some input or resource failed."""

    exit_code = 1


class UsageError(EdgewhaleError):
    """The command or the config is wrong, so trying again can't help."""

    exit_code = 2
