"""A picture's subject: SAM's segments, and the attention network that chooses among them."""
