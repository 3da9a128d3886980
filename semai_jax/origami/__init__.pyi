from .composer import compose as compose
from .counting import read as read
from .generation import generate as generate
from .scores import score as score
