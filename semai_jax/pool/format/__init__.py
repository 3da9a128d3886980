"""What is in the DNA for ever. docs/pool-format.md specifies it."""
