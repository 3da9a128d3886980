"""Files and photographs to pools and back."""
