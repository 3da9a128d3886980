"""Reading, writing, tiling and scoring pictures."""
