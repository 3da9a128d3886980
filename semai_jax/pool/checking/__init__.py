"""What a sequencing run shows of a pool: where its reads went, their errors, and its evenness."""
