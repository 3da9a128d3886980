"""What a run's files held, apart from the reads themselves."""

import collections
import dataclasses

from semai_jax.dna.ragged import Indices


@dataclasses.dataclass
class RunTally:
    """Counts that `read_batches` adds to. They are final once its last batch has been taken."""

    bad_records: int = 0  # Skipped, as they could not be parsed.
    pairs: int = 0  # Of mates. Each gave one read.
    pairs_joined: int = 0  # Those with no overlap, which were joined end to end.
    lone_mates: int = 0  # Reads of a paired run whose mate is missing, which were passed on alone.
    # How many of the joined pairs had each length of first and second mate.
    joined_lengths: collections.Counter[tuple[int, int]] = dataclasses.field(
        default_factory=collections.Counter
    )

    @property
    def mate_lengths(self) -> tuple[int, int] | None:
        """The commonest lengths of the first and second mates among the joined pairs."""
        # A copy, as the thread that reads ahead may be adding to the counts.
        counts = dict(self.joined_lengths)
        return max(counts, key=counts.__getitem__, default=None)

    def add_pairs(self, count: int, joined_lengths: Indices) -> None:
        """Counts pairs. `joined_lengths` is [num_joined, 2], for those that did not overlap."""
        self.pairs += count
        self.pairs_joined += len(joined_lengths)
        self.joined_lengths.update(zip(*joined_lengths.T.tolist(), strict=True))
