"""Errors whose messages are written for the user."""


class KenningError(Exception):
    """Something went wrong, and the message says what and, where it can, how to fix it."""


class Invalid(KenningError):
    """The input is malformed."""


class InvalidAddress(Invalid):
    """The text is not a viking:// address."""


class TooLarge(Invalid):
    """The input is past a stated limit."""


class Unauthenticated(KenningError):
    """The key is missing or wrong."""


class Denied(KenningError):
    """The caller may not do this."""


class NotFound(KenningError):
    """Nothing that the caller may see has this name."""


class AlreadyExists(KenningError):
    """The name is taken."""


class Conflict(KenningError):
    """What is stored now stands in the way."""


class Unavailable(KenningError):
    """The request was sound, but the disk, the server or a model cannot serve it now."""


class Disconnected(Unavailable):
    """The database did not answer. A write that was under way is stored whole, or not at all."""


class Exhausted(Unavailable):
    """The user has had their share of the server: of its time, or of its disk."""
