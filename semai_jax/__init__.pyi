from .errors import InputError as InputError
from .errors import UsageError as UsageError
