"""Errors that users can act on. Each message names the file and the cause."""


class TmgridError(Exception):
    exit_status = 1


class InputError(TmgridError):
    """A data file that cannot give a right answer."""


class DamagedFileError(InputError):
    """A file that is cut short or corrupt, and may still be being copied."""


class DamagedProductError(InputError):
    """Stored values that are not the ones that were written."""


class RecipeError(TmgridError):
    """A bad recipe or argument."""

    exit_status = 2


class TryLaterError(TmgridError):
    """Something that a later run may get: a lock, or data from a provider."""

    exit_status = 75
