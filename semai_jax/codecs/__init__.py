"""Pictures to symbols and back."""
