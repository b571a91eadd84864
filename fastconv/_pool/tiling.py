"""Cutting a pooling into tiles of outputs, and a tile's inputs into pieces that fit scratch."""

import math
from bisect import bisect_right

from fastconv._pool.axes import CHANNELS, COLUMNS, DEPTH, PLANES, ROWS, Axis
from fastconv._pool.cells import VECTOR_BYTES, Cells
from fastconv._sizes import ceil_div, even_block

_TILE_BYTES = 48 << 10  # of scratch: enough to dwarf a tile's set-up, and still near the core
_TILE_INPUT_BYTES = 256 << 10
_SCAN_TILES = 3
_ENOUGH_TILES = 16  # with more, tiles grow up to twice the size, since each edge has a set-up too
_PIECE_BYTES = 1 << 20  # the most scratch for one pass, however large the windows are
_PIECE_INPUT_BYTES = 2 << 20
_TASKS = 64  # with fewer tiles than this, threads share a tile's pieces


class Tiling:
    """Sizes along the five axes: a tile counts outputs, and a piece counts inputs."""

    def __init__(self, axes: list[Axis], cells: Cells) -> None:
        self.axes, self.cell_bytes, self.tracks = axes, cells.size, cells.tracks
        # The first pass reads plain cells from the array, so only its results need room.
        last = next(along for along, axis in enumerate(axes) if axis.method not in ("keep", "join"))
        in_place = cells.kind == "plain" and axes[last].method in ("fold", "scan")
        self.read_in_place = range(last + 1 if in_place else 0)
        fit = max(VECTOR_BYTES // (axes[CHANNELS].size * cells.size), 1)
        self.spread = 1 << (min(fit, max(axes[COLUMNS].taps // 2, 1)).bit_length() - 1)

    def inputs(self, tile: list[int]) -> list[int]:
        return [axis.inputs(size) for axis, size in zip(self.axes, tile)]

    def row_bytes(self, tile: list[int], piece: list[int]) -> int:
        """Bound the length of a row in scratch, with its padding."""
        axis, outputs, pixels = self.axes[COLUMNS], tile[COLUMNS], piece[COLUMNS]
        if axis.method == "slide":
            travel = (outputs - 1) * axis.stride
            span = travel + min(axis.span, pixels + travel)
            pixels = span + min(axis.stride, span)
        elif axis.method == "spread":
            outputs *= self.spread
        elif COLUMNS in self.read_in_place:
            pixels = 0
        return max(pixels, outputs) * tile[CHANNELS] * self.cell_bytes

    def scratch_bytes(self, tile: list[int], piece: list[int]) -> int:
        """Bound the size of what any pass leaves in scratch."""
        rows = math.prod(
            tile[along] if along in self.read_in_place else max(tile[along], piece[along])
            for along in (PLANES, DEPTH, ROWS)
        )
        return rows * self.row_bytes(tile, piece)

    def load(self, tile: list[int]) -> float:
        """Compare a tile with the usual size."""
        inputs = self.inputs(tile)
        input_bytes = math.prod(inputs) * self.cell_bytes
        return max(self.scratch_bytes(tile, inputs) / _TILE_BYTES, input_bytes / _TILE_INPUT_BYTES)

    def wanted_load(self) -> float:
        # A scan down the columns needs tall tiles, and memory streams best if they are wide too.
        if self.axes[ROWS].method == "scan":
            return _SCAN_TILES
        whole = self.load([axis.out_size for axis in self.axes])
        return min(max(whole / _ENOUGH_TILES, 1), 2)

    def least_outputs(self, along: int) -> int:
        """Return how many outputs make it worthwhile to handle the inputs at a tile's rim."""
        axis = self.axes[along]
        rim = (min(axis.span, axis.size) - 1) // axis.stride
        if along in self.read_in_place:
            wanted = rim + 2 if axis.method == "scan" else 1
        else:
            wanted = rim * (16 if along == COLUMNS else 3) + 1
        return max(min(wanted, axis.out_size), 1)

    def without_rim(self, tile: list[int]) -> list[int]:
        return [
            min((size - 1) * axis.stride + 1, max(axis.size, 1))
            for axis, size in zip(self.axes, tile)
        ]

    def longest(self, tile: list[int], along: int, load: float) -> int:
        """Return how far a tile can grow along one axis without passing `load`."""
        larger = range(tile[along] + 1, self.axes[along].out_size + 1)
        before, after = tile[:along], tile[along + 1 :]
        fits = bisect_right(larger, load, key=lambda size: self.load([*before, size, *after]))
        return tile[along] + fits

    def choose_tile(self) -> list[int]:
        tile = [1, *map(self.least_outputs, (DEPTH, ROWS, COLUMNS)), self.axes[CHANNELS].size]
        line, wanted = 64 // self.cell_bytes, self.wanted_load()
        # Short runs read the array slowly, which matters less where all its rim is converted too.
        fewest = line * (16 if self.read_in_place else 4)
        while self.load(tile) > 4 * wanted and tile[CHANNELS] >= fewest:
            tile[CHANNELS] = ceil_div(tile[CHANNELS], 2 * line) * line
        while (
            max(tile[DEPTH:CHANNELS]) > 1
            and 2 * self.scratch_bytes(tile, self.without_rim(tile)) > _PIECE_BYTES
        ):
            along = max((DEPTH, ROWS, COLUMNS), key=tile.__getitem__)
            tile[along] = ceil_div(tile[along], 2)
        for along in (COLUMNS, ROWS, DEPTH, PLANES):
            whole = self.axes[along].out_size
            tile[along] = self.longest(tile, along, wanted)
            if tile[along] < whole:
                if self.axes[along].method != "scan":
                    tile[along] = even_block(whole, tile[along])
                break
        return tile

    def choose_piece(self, tile: list[int]) -> list[int]:
        piece, least = self.inputs(tile), self.without_rim(tile)
        if self.tracks:
            return piece
        # Only overlapping windows gain from a piece too large for the cache.
        overlaps = any(size > 1 and axis.span > axis.stride for axis, size in zip(self.axes, tile))
        room = _PIECE_BYTES if overlaps else 4 * _TILE_BYTES
        for along in (DEPTH, ROWS, COLUMNS):
            while piece[along] > least[along] and (
                (self.scratch_bytes(tile, piece) > room and along not in self.read_in_place)
                or math.prod(piece) * self.cell_bytes > _PIECE_INPUT_BYTES
            ):
                piece[along] = max(ceil_div(piece[along], 2), least[along])
        return piece

    def count_pieces(self, tile: list[int], piece: list[int]) -> int:
        return math.prod(map(ceil_div, self.inputs(tile), piece))

    def choose_shares(self, tile: list[int], piece: list[int]) -> int:
        """Return among how many tasks to split each tile's pieces."""
        tiles = math.prod(ceil_div(axis.out_size, size) for axis, size in zip(self.axes, tile))
        room = _PIECE_BYTES // (tiles * math.prod(tile) * self.cell_bytes)
        return max(min(self.count_pieces(tile, piece), _TASKS // tiles, room), 1)
