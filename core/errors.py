"""The errors that Hedgerow reports to people. Each message gives the cause, the value and the remedy."""


class HedgerowError(Exception):
    """Base of every error that is shown without a traceback."""


class SettingError(HedgerowError):
    """A setting is misspelt or impossible."""


class DataError(HedgerowError):
    """A data file cannot be used as it is."""


class RecordError(HedgerowError):
    """A ledger, or a piece of one, is damaged or false."""


class StateError(HedgerowError):
    """Private state, such as a privacy account, is missing or damaged."""


class UnavailableError(HedgerowError):
    """The chain, the store or too many sites cannot be reached. The run can be resumed."""


class RefusedError(HedgerowError):
    """The coordinator does not admit a reply. The message goes on the record."""


class DeclinedError(HedgerowError):
    """A site will not take part. The message leaves the site, so it never depends on the site's data."""
