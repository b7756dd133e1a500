"""The errors that are meant for users' eyes."""


class InputError(ValueError):
    """Bad input. The message names the cause, and pages and commands show it as it is."""


class NotFoundError(InputError):
    """What was asked for is not there, or not any more."""


class StorageError(OSError):
    """The database cannot be written, as on a full disk. Its message is shown as it is too."""


class NeedsConfirmation(InputError):
    """The change could hide known trouble, and was not made. Repeat it with `confirmed=error.warnings`."""

    def __init__(self, warnings: list[str]) -> None:
        super().__init__(warnings)
        self.warnings = warnings

    def __str__(self) -> str:
        return f"{' '.join(self.warnings)} Nothing was changed: confirm it if you want it all the same."
