"""The error that is meant for users' eyes."""


class InputError(ValueError):
    """Bad input. The message names the cause, and pages and commands show it as it is."""
