"""The errors that are meant for users' eyes."""


class InputError(ValueError):
    """Bad input. The message names the cause, and pages and commands show it as it is."""


class StorageError(OSError):
    """The database cannot be written, as on a full disk. Its message is shown as it is too."""
