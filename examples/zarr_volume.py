"""Smooth and resample a Zarr volume that is several times larger than the workers' memory.

Usage: python examples/zarr_volume.py
"""

import time
from pathlib import Path
from types import ModuleType
from typing import Any

import dask.array as da
import numpy as np
import zarr
from dask.utils import format_bytes
from distributed import Client, LocalCluster, progress

import fastconv
import fastconv.dask

SOURCE, RESULT = Path("output/volume.zarr"), Path("output/volume_resampled.zarr")
# A chunk stays in memory until its neighbours have been read, so slabs hold far less than cubes.
SHAPE, CHUNKS = (2048, 512, 512), (8, 512, 512)
WORKERS, WORKER_BYTES = 2, 400 * 2**20
SIGMA, FACTORS = (0.5, 1, 1), (1.5, 0.75, 0.75)  # the voxels are twice as deep as they are wide


def checkerboard() -> da.Array:
    """Return a stand-in for a scan: cubes whose faces do not follow the chunks."""
    z, y, x = (da.arange(size, chunks=chunk) // 101 % 2 == 1 for size, chunk in zip(SHAPE, CHUNKS))
    return (z[:, None, None] ^ y[:, None] ^ x).astype(np.float32)


def resample(volume: Any, library: ModuleType) -> Any:
    """Smooth the volume and make its voxels cubes, with `fastconv` or with `fastconv.dask`."""
    smooth = library.gaussian_blur3d(volume, SIGMA)
    return library.interpolate(smooth, scale_factor=FACTORS, mode="trilinear", antialias=True)


def write(volume: da.Array, path: Path, client: Client) -> None:
    print(f"Writing {path}")
    target = zarr.create_array(
        path, shape=volume.shape, chunks=volume.chunksize, dtype=volume.dtype, overwrite=True
    )
    writes = client.persist(da.store(volume, target, lock=False, compute=False))
    progress(writes)
    client.gather(client.compute(writes))


def check_a_corner() -> None:
    """Compare with the in-memory functions, on a box that spans many chunks."""
    box = tuple(slice(256 - 64, 256 + 64) for _ in SHAPE)
    scaled = tuple(slice(int(cut.start * f), int(cut.stop * f)) for cut, f in zip(box, FACTORS))
    inside = (slice(6, -6),) * 3  # the rim of the box lacks its neighbours
    expected = resample(zarr.open_array(SOURCE)[box], fastconv)[inside]
    assert np.ptp(expected) > 0.9
    np.testing.assert_allclose(zarr.open_array(RESULT)[scaled][inside], expected, atol=1e-6)


def main() -> None:
    cluster = LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        memory_limit=WORKER_BYTES,
        host="127.0.0.1",
        dashboard_address=None,
        # Even without a dashboard the scheduler serves status pages: keep them on loopback too.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        volume = checkerboard()
        print(
            f"A volume of {format_bytes(volume.nbytes)}, "
            f"on {WORKERS} workers of {format_bytes(WORKER_BYTES)} each"
        )
        write(volume, SOURCE, client)
        start = time.perf_counter()
        write(resample(da.from_zarr(SOURCE), fastconv.dask), RESULT, client)
        print(f"Read, smoothed, resampled and written in {time.perf_counter() - start:.1f} s")
    check_a_corner()
    print("It agrees with the in-memory result")


if __name__ == "__main__":
    main()
