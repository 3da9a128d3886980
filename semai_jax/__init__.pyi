from .errors import InputError as InputError
from .errors import UsageError as UsageError
from .experiments.runs import restore as restore
from .experiments.runs import train_and_evaluate as train_and_evaluate
