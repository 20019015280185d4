"""Reading weather chunk by chunk and integrating it at targets."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from tmgrid.core.parallel import MemoryBudget, run_all
from tmgrid.sources.weather.choices import Choice
from tmgrid.sources.weather.cube import TASK_VALUES, CubeReader, tile_shape
from tmgrid.sources.weather.field import Field
from tmgrid.sources.weather.sampling import Sampling, Targets, Tile

_BATCH_BYTES = 64 * 2**20  # of probe results, unless one time chunk gives more
_MAX_BATCH_BYTES = 400 * 2**20
_OPEN_READERS = 8  # each may hold three file descriptors, or an unpacked ZIP
_CUBES = MemoryBudget(700 * 2**20)
_samplings: dict[tuple[object, ...], Sampling] = {}
_samplings_lock = threading.Lock()


def _sampling(targets: Targets, reader: CubeReader) -> Sampling:
    """Day after day has the same grid, so the last few are kept."""
    field, shape = reader.fields[0], tile_shape(reader.fields[0])
    key = targets.digest, field.lat.tobytes(), field.lon.tobytes(), reader.pressure[0], shape
    with _samplings_lock:
        if key not in _samplings:
            if len(_samplings) >= 2:
                del _samplings[next(iter(_samplings))]
            starts = (np.arange(0, len(axis), size) for axis, size in zip((field.lat, field.lon), shape))
            _samplings[key] = Sampling(targets, field, reader.pressure, *starts)
        return _samplings[key]


def _packed(runs: Iterable[list[Choice]], most: int) -> list[list[Choice]]:
    """Join consecutive runs while they span at most `most` of the file's steps."""
    packs: list[list[Choice]] = []
    for run in runs:
        if packs and run[-1].indices[0] - packs[-1][0].indices[0] < most:
            packs[-1] += run
        else:
            packs.append(list(run))
    return packs


def _by_time_chunk(choices: Iterable[Choice]) -> list[list[Choice]]:
    runs = defaultdict(list)
    for choice in sorted(choices, key=lambda choice: choice.indices[0]):
        runs[choice.time_chunk].append(choice)
    return list(runs.values())


class Integrator(ExitStack):
    """Integrates steps at fixed targets. Use it in a `with` block.

    `upcoming` names steps that will be asked for later. Where a chunk spans several days, as in a file of a month,
    those in it are integrated while it is at hand.
    """

    def __init__(self, targets: Targets, upcoming: Iterable[Choice] = (), scratch: Path | None = None) -> None:
        super().__init__()
        self._targets, self._upcoming, self._scratch = targets, set(upcoming), scratch
        self._readers: dict[tuple[Field, ...], tuple[CubeReader, ExitStack]] = {}
        self._ahead: dict[Choice, np.ndarray] = {}
        self.callback(self._close_readers, keep=0)

    def _close_readers(self, keep: int) -> None:
        while len(self._readers) > keep:
            self._readers.pop(next(iter(self._readers)))[1].close()

    def _reader(self, fields: tuple[Field, ...]) -> CubeReader:
        if fields not in self._readers:
            self._close_readers(keep=_OPEN_READERS - 1)
            with ExitStack() as cleanup:
                self._readers[fields] = CubeReader.open(fields, cleanup, self._scratch), cleanup.pop_all()
        return self._readers[fields][0]

    def fill(self, choices: Sequence[Choice], out: np.ndarray, slots: Sequence[int]) -> None:
        """Put each choice's values in `out[:, slot]`, where `out` is float32 (8, step, target).

        The choices must share their fields.
        """
        fields, slot_of = choices[0].fields, dict(zip(choices, slots))
        reader = self._reader(fields)
        sampling = _sampling(self._targets, reader)

        def combine(results: dict[Choice, np.ndarray]) -> None:
            ready = [choice for choice in results if choice in slot_of]
            run_all([partial(sampling.combine, results.pop(choice), out, slot_of.pop(choice)) for choice in ready])

        combine(self._ahead)
        self._upcoming -= set(choices)
        chunks = {choice.time_chunk for choice in slot_of}
        riders = [choice for choice in self._upcoming if choice.fields == fields and choice.time_chunk in chunks]
        step_bytes = max(sampling.probe_count, 1) * 8 * 4
        most = max(1, _MAX_BATCH_BYTES // step_bytes)
        riders = sorted(riders, key=lambda rider: abs(rider.indices[0] - choices[0].indices[0]))
        riders = riders[: max(0, most - len(slot_of))]
        self._upcoming -= set(riders)
        runs = [run[i : i + most] for run in _by_time_chunk([*slot_of, *riders]) for i in range(0, len(run), most)]
        for batch in _packed(runs, _BATCH_BYTES // step_bytes):
            self._ahead |= self._probe(reader, sampling, batch)
            combine(self._ahead)

    def _probe(self, reader: CubeReader, sampling: Sampling, batch: list[Choice]) -> dict[Choice, np.ndarray]:
        results = {choice: np.empty((sampling.probe_count, 8), np.float32) for choice in batch}

        def integrate(tile: Tile, choices: list[Choice]) -> None:
            with _CUBES.reserve(len(choices) * len(reader.pressure) * tile.size * 4 * 3):
                times = np.array([choice.indices for choice in choices]).T
                cube = reader.read(times, tile.rows, tile.columns, tile.highest)
                for step, choice in enumerate(choices):
                    tile.integrate(cube, step, self._targets.constants, results[choice][tile.probes])

        runs = _by_time_chunk(batch)
        run_all(
            [
                partial(integrate, tile, choices)
                for tile in sampling.tiles
                for choices in _packed(runs, TASK_VALUES // (len(reader.pressure) * tile.size))
            ]
        )
        return results
