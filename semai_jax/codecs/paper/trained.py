"""A trained SemAI, DJSCC or VAEU-QC codec, for pictures of any size."""

import dataclasses
import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from semai_jax.codecs.paper.parts import missing, require_parts
from semai_jax.codecs.paper.reading import all_reads, read_strand
from semai_jax.codecs.paper.semai import SemAI
from semai_jax.codecs.paper.settings import ChannelSettings, CodecSettings, LossSettings, PartNames
from semai_jax.codecs.paper.vaeu_qc import VaeuQc
from semai_jax.dna.bases import Bases, T
from semai_jax.errors import InputError, require, require_choice
from semai_jax.files import PathLike
from semai_jax.images.io import Pixels, as_pixels, resize
from semai_jax.images.tiles import from_tiles, in_batches, tile_grid, to_tiles
from semai_jax.training import checkpoints
from semai_jax.training.config import from_json
from semai_jax.training.task import Variables
lazy from semai_jax.dna.consensus import dense_consensus

NETWORKS: dict[str, type[SemAI | VaeuQc]] = {"semai": SemAI, "djscc": SemAI, "vaeu_qc": VaeuQc}

_BATCH = 32


class Codec:
    """Pictures to strands, strands to reads, and reads to pictures.

    Attributes:
      network: the Flax module, which holds the settings.
      variables: its weights.
      mode: "tiles" if a picture goes through at full size, "resize" if it shrinks to one tile.
      extract: whether it was trained on semantic pictures.
    """

    def __init__(
        self,
        network: SemAI | VaeuQc,
        variables: Variables,
        mode: str,
        extract: bool,
        custom_channel: str = "",
    ) -> None:
        """`custom_channel` names the channel that it was trained with, unless that was ours."""
        self._channel_name = custom_channel
        self._own_channel = network.parts.channel if isinstance(network, SemAI) else None
        self.network, self.variables, self.mode, self.extract = network, variables, mode, extract
        self._encode, self._decode = jax.jit(self._encode_tiles), jax.jit(self._decode_tiles)
        self._read = jax.jit(self._read_tiles, static_argnames="channel")

    @classmethod
    def load(cls, source: PathLike) -> Codec:
        """From a work directory or a checkpoint."""
        return cls.of(checkpoints.load(source), source)

    @classmethod
    def of(cls, checkpoint: checkpoints.Checkpoint, source: PathLike) -> Codec:
        config = checkpoint.config
        if config["model"] not in NETWORKS:
            raise InputError(f"{source} holds a {config['model']} model, not a DNA codec")
        network = NETWORKS[config["model"]](
            from_json(CodecSettings, config["codec"]),
            from_json(ChannelSettings, config["channel"]),
            from_json(LossSettings, config["loss"]),
        )
        names = from_json(PartNames, config.get("parts", {}))
        require_parts(names, PartNames(), source, "encoder", "decoder")
        mode, extract = config["data"]["mode"], config["data"]["extract"]
        return cls(network, checkpoint.variables, mode, extract, names.channel)

    def prepare(self, pixels: Pixels) -> Pixels:
        """The picture that the codec is given: itself, or in "resize" mode its thumbnail."""
        size = self.network.codec.tile_size
        return resize(pixels, size, size) if self.mode == "resize" else pixels

    def compress(self, pixels: Pixels) -> Bases:
        """[height, width, 3] pixels to [tiles, strands a tile, strand_length] bases 1-4."""
        tiles = to_tiles(as_pixels(pixels), self.network.codec.tile_size)
        return in_batches(functools.partial(self._encode, self.variables), _batch(tiles), tiles)

    def strands_shape(self, height: int, width: int) -> tuple[int, int, int]:
        """The shape of what `compress` gives for a picture of this size."""
        codec = self.network.codec
        tiles = math.prod(tile_grid(height, width, codec.tile_size))
        return tiles, codec.bases_per_tile // codec.strand_length, codec.strand_length

    def read(
        self,
        strands: Bases,
        key: Array,
        error_rate: float | None = None,
        select: str | None = None,
        channel: ChannelSettings | None = None,
    ) -> Bases:
        """Sends strands through the channel, and chooses what the decoder gets.

        Args:
          strands: from `compress`.
          key: a random key.
          error_rate: by default, that of training. Changing it does not recompile.
          select: "mrs", "random", or "consensus" for all reads' alignment-aware consensus; by
            default, that of training.
          channel: settings to use in place of those of training, as for lost strands.

        Returns:
          [tiles, strands a tile, reads, strand_length] bases, with 0 past a read's end. A strand
          with no read is all 0.
        """
        require(np.ndim(strands) == 3, "only strands can be read, as `compress` gives them")
        require(isinstance(key, Array), f"the key must be from jax.random.key(seed), not {key!r}")
        strands, channel = self._as_reads(strands)[:, :, 0], channel or self.network.channel
        channel.validate()
        error_rate = channel.error_rate if error_rate is None else error_rate
        select = select or channel.select
        require(0 <= error_rate <= 1, f"the error rate is a fraction, not {error_rate}")
        require_choice("the choice of reads", select, "mrs", "random", "consensus")
        if self._channel_name and not self._own_channel:
            raise missing("this codec", "channel", self._channel_name)
        consensus = select == "consensus"
        require(not (consensus and self._own_channel), "a custom channel chooses its own reads")
        # The error rate is traced, so it is kept out of what decides which program runs.
        static = dataclasses.replace(channel, error_rate=0.0, select=select)
        read = functools.partial(self._read, key, float(error_rate), channel=static)
        reads = in_batches(read, _batch(strands), np.arange(len(strands)), strands)
        if not consensus:
            return reads
        clusters = reads.reshape(-1, *reads.shape[2:])
        agreed, was_read = np.zeros_like(strands), clusters.any((1, 2))
        if was_read.any():
            found = dense_consensus(clusters[was_read], strands.shape[2])
            agreed[was_read.reshape(strands.shape[:2])] = found
        return agreed[:, :, None]

    def decompress(self, reads: Bases, height: int, width: int) -> Pixels:
        """The picture from `read`'s reads, or straight from `compress`'s strands.

        With fewer reads than the decoder was trained on, they take turns to fill its inputs.
        """
        reads, inputs = self._as_reads(reads), self.network.channel.keep_reads
        require(
            min(height, width) > 0 and len(reads) == self.strands_shape(height, width)[0],
            f"{len(reads)} tiles are not those of a picture {height} high and {width} wide",
        )
        require(reads.shape[2] <= inputs, f"this codec takes at most {inputs} reads of a strand")
        reads = reads.take(range(inputs), axis=2, mode="wrap")
        decode = functools.partial(self._decode, self.variables)
        return from_tiles(in_batches(decode, _batch(reads), reads), height, width)

    def _as_reads(self, bases: Bases) -> Bases:
        """Checks reads, or strands. A strand is then its own only read."""
        bases = np.asarray(bases)
        reads = bases[:, :, None] if bases.ndim == 3 else bases
        _, count, length = self.strands_shape(1, 1)
        require(
            reads.size and reads.ndim == 4 and (reads.shape[1], reads.shape[3]) == (count, length),
            f"this codec's strands are [tiles, {count}, {length}] and its reads are "
            f"[tiles, {count}, reads, {length}], not {list(bases.shape)}",
        )
        require(np.isin(reads, range(T + 1)).all(), "bases must be 1 to 4, or 0 past a read's end")
        return reads.astype(np.uint8)

    def _encode_tiles(self, variables: Variables, tiles: Array) -> Array:
        return self.network.bind(variables).encode(tiles).astype(jnp.uint8)

    def _decode_tiles(self, variables: Variables, reads: Array) -> Array:
        tiles = self.network.bind(variables).decode(reads.astype(jnp.float32))
        return jnp.round(tiles.clip(0, 255)).astype(jnp.uint8)

    def _read_tiles(
        self,
        key: Array,
        error_rate: Array,
        numbers: Array,
        strands: Array,
        channel: ChannelSettings,
    ) -> Array:
        def read(key: Array, strand: Array) -> Array:
            if channel.select == "consensus":  # It can use the bases that insertions push out.
                longest = len(strand) + len(strand) // 4
                padded = jnp.pad(strand, (0, longest - len(strand)))
                return all_reads(key, padded, error_rate, channel)[0].bases
            reading = self._own_channel or read_strand
            return reading(key, strand.astype(jnp.float32), error_rate, channel).astype(jnp.uint8)

        def read_tile(number: Array, tile: Array) -> Array:
            keys = jax.random.split(jax.random.fold_in(key, number), len(tile))
            return jax.vmap(read)(keys, tile)

        return jax.vmap(read_tile)(numbers, strands)


def _batch(tiles: np.ndarray) -> int:
    return 1 if len(tiles) == 1 else _BATCH
