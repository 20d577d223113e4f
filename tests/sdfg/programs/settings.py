"""What users set on an SDFG: storage, schedules, lifetimes and timers."""

import dace
import numpy as np
from dace.transformation.dataflow import MapTiling

from cases import M, N, case, f32, f64

Lifetime, Schedule, Storage = dace.AllocationLifetime, dace.ScheduleType, dace.StorageType


def maps_of(sdfg):
    return [node.map for node, _ in sdfg.all_nodes_recursive() if isinstance(node, dace.nodes.MapEntry)]


def scheduled(schedule):
    def adjust(sdfg):
        maps_of(sdfg)[0].schedule = schedule

    return adjust


def temporaries(**settings):
    def adjust(sdfg):
        for _, _, data in sdfg.arrays_recursive():
            if data.transient and type(data) is dace.data.Array and data.total_size != 1:
                for name, value in settings.items():
                    setattr(data, name, value)

    return adjust


def with_timers(sdfg):
    for part in (sdfg, *sdfg.states(), *maps_of(sdfg)):
        part.instrument = dace.InstrumentationType.Timer


@case(adjust=scheduled(Schedule.Sequential))
@dace.program
def sequential_map(a: f64[N]):
    for i in dace.map[1:N]:
        a[i] = a[i - 1] * 0.5 + a[i]


@case(adjust=lambda sdfg: sdfg.apply_gpu_transformations())
@dace.program
def on_a_gpu(a: f32[N, M], b: f32[N, M]):
    b[1:] = a[:-1] * a[1:] + 1


@case(adjust=scheduled(Schedule.MPI))
@dace.program
def over_ranks(a: f64[N], b: f64[N]):
    for i in dace.map[0:N]:
        b[i] = 2 * a[i]


@case(adjust=temporaries(storage=Storage.Register))
@dace.program
def in_registers(a: f64[N, 4], b: f64[N]):
    for i in dace.map[0:N]:
        squares = a[i] * a[i]
        b[i] = squares[0] - squares[1] + squares[2] * squares[3]


@case(adjust=temporaries(storage=Storage.CPU_Heap, lifetime=Lifetime.Persistent))
@dace.program
def persistent(a: f64[N], b: f64[N]):
    doubled = a * 2
    b[1:] = doubled[1:] - doubled[:-1]


@case(adjust=temporaries(storage=Storage.CPU_Heap, lifetime=Lifetime.External))
@dace.program
def external(a: f64[N], b: f64[N]):
    raised = a + 1
    b[:] = raised * raised


@case(adjust=with_timers)
@dace.program
def timers(a: f64[N, M]):
    for _ in range(3):
        a[:] = np.sin(a) + 1


def tile(sdfg):
    sdfg.apply_transformations(MapTiling, options={"tile_sizes": (8, 4)})


@case(adjust=tile)
@dace.program
def tiled(a: f64[N, M], b: f64[M, N]):
    for i, j in dace.map[0:N, 0:M]:
        b[j, i] = a[i, j] + i
