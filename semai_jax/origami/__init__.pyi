from .composer import compose as compose
from .counting import read as read
from .generation import generate as generate
from .messages.retrieve import retrieve as retrieve
from .messages.store import store as store
from .scores import score as score
