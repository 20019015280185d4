"""Errors that users can act on. Each message names the file and the cause."""


class TmgridError(Exception):
    exit_status = 1


class InputError(TmgridError):
    """A data file that cannot give a right answer."""


class DamagedFileError(InputError):
    """A file that is cut short or corrupt, and may still be being copied."""


class DamagedProductError(TmgridError):
    """Stored values that are not the ones that were written. A build that meets them mends them and starts again."""

    @property
    def fault(self) -> str:
        return self.args[0]

    def __str__(self) -> str:
        return f"{self.fault}; run tmgrid verify to mend it"


class RecipeError(TmgridError):
    """A bad recipe or argument."""

    exit_status = 2


class TryLaterError(TmgridError):
    """Something that a later run may get: a lock, or data from a provider."""

    exit_status = 75
