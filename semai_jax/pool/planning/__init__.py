"""How many reads a pool needs, and which protection makes a run cheapest."""
