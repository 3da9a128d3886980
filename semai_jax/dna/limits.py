"""What makes a strand easy to synthesise and to read. Written pools depend on these for ever."""

MAX_RUN = 3  # Equal bases in a row.
GC_PERCENT = (45, 55)
