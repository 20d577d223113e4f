"""Random algorithms for the standard collectives, right by construction, as source text.

Each range of chunks is summed up a random tree and spread down another, with detours through scratch and
other ranks. The transfers of all ranges are then shuffled together.
"""

import itertools
import random
from typing import NamedTuple

KINDS = ("allreduce", "allgather", "reducescatter", "alltoall")


class Ref(NamedTuple):
    rank: int
    buffer: str
    index: int
    size: int

    def __str__(self):
        return f"chunk({self.rank}, {self.buffer}, {self.index}, {self.size})"

    def part(self, offset, size):
        return self._replace(index=self.index + offset, size=size)


class Author:
    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        self.kind = rng.choice(KINDS)
        self.ranks = rng.choice((1, 2, 2, 3, 3, 4, 4, 5, 6, 8))
        self.factor = rng.choice((1, 1, 2, 3, 4, 6, 12, 80 if self.ranks < 4 else 9))
        self.in_place = rng.random() < 0.5
        self.manual = rng.random() < 0.3
        self.hints_channels = rng.random() < 0.3
        self.chains = rng.random() < 0.4
        self.split_blocks = rng.random() < 0.5
        self.detours = rng.choice((0, 0, 0.1, 0.4))
        self.slice_ends = {}

    def hints(self, sender, receiver):
        channel = self.random.randrange(-1, 2) if self.hints_channels else -1
        if not self.manual:
            return f", ch = {channel}"
        base = 100 if channel > 0 else 0
        receiving = base + sender + (50 if self.split_blocks else 0)
        return f", sendtb = {base + receiver}, recvtb = {receiving}, ch = {channel}"

    def fresh(self, rank, size):
        buffer = self.random.choice(("scratch", '"one"', '"two"'))
        index = self.slice_ends.get((rank, buffer), 0) + self.random.choice((0, 0, 0, 2))
        self.slice_ends[rank, buffer] = index + size
        return Ref(rank, buffer, index, size)

    def transfer(self, source, target, reduces=False):
        """The statements of one logical transfer, which may go in two pieces or by another rank."""
        if self.random.random() < self.detours:
            stop = self.fresh(self.random.randrange(self.ranks), source.size)
            yield from self.transfer(source, stop)
            source = stop
        cut = self.random.randrange(source.size) if self.random.random() < self.detours else 0
        for offset, size in ((0, cut), (cut, source.size - cut)) if cut else ((0, source.size),):
            one, other = source.part(offset, size), target.part(offset, size)
            hints = self.hints(one.rank, other.rank)
            if reduces:
                yield f"{other}.reduce({one}{hints})"
            else:
                yield f"{one}.copy({other.rank}, {other.buffer}, {other.index}{hints})"

    def tree(self, root):
        """Pairs of a parent and a child, from the root down."""
        order = [(root + step) % self.ranks for step in range(self.ranks)]
        if self.chains:
            return list(itertools.pairwise(order))
        order[1:] = self.random.sample(order[1:], self.ranks - 1)
        return [(self.random.choice(order[:at]), order[at]) for at in range(1, self.ranks)]

    def sum_into(self, result, index):
        sums = {rank: Ref(rank, "input", index, result.size) for rank in range(self.ranks)}
        edges = self.tree(result.rank)
        if self.chains:
            edges = [
                ((2 * result.rank - a) % self.ranks, (2 * result.rank - b) % self.ranks) for a, b in edges
            ]
        for parent, child in reversed(edges):
            if not self.in_place and sums[parent].buffer == "input":
                work = result if parent == result.rank else self.fresh(parent, result.size)
                yield from self.transfer(sums[parent], work)
                sums[parent] = work
            yield from self.transfer(sums[child], sums[parent], reduces=True)
        if sums[result.rank] != result:
            yield from self.transfer(sums[result.rank], result)

    def spread(self, data):
        for parent, child in self.tree(data.rank):
            yield from self.transfer(data._replace(rank=parent), data._replace(rank=child))

    def ranges(self):
        cuts = self.random.sample(range(1, self.factor), self.random.randrange(min(self.factor, 4)))
        return [(start, end - start) for start, end in itertools.pairwise([0, *sorted(cuts), self.factor])]

    def shares(self):
        return [(rank, start, size) for rank in range(self.ranks) for start, size in self.ranges()]

    def allreduce(self):
        results = [Ref(self.random.randrange(self.ranks), "output", *span) for span in self.ranges()]
        yield [
            itertools.chain(self.sum_into(result, result.index), self.spread(result)) for result in results
        ]

    def reducescatter(self):
        yield [
            self.sum_into(Ref(rank, "output", start, size), rank * self.factor + start)
            for rank, start, size in self.shares()
        ]

    def allgather(self):
        def task(rank, start, size):
            own = Ref(rank, "output", rank * self.factor + start, size)
            yield from self.transfer(Ref(rank, "input", start, size), own)
            yield from self.spread(own)

        yield [task(*share) for share in self.shares()]

    def alltoall(self):
        routes = [
            [
                Ref(sender, "input", rank * self.factor + start, size),
                Ref(rank, "output", sender * self.factor + start, size),
            ]
            for sender in range(self.ranks)
            for rank, start, size in self.shares()
        ]
        if self.in_place:  # everything is saved before anything is overwritten
            stops = [self.fresh(self.random.choice(route).rank, route[0].size) for route in routes]
            yield [self.transfer(source, stop) for (source, _), stop in zip(routes, stops, strict=True)]
            routes = [(stop, target) for (_, target), stop in zip(routes, stops, strict=True)]
        yield [self.transfer(*route) for route in routes]

    def statements(self):
        shuffles = self.random.random() < 0.7
        for tasks in getattr(self, self.kind)():
            while tasks:
                at = self.random.randrange(len(tasks)) if shuffles else 0
                if statement := next(tasks[at], None):
                    yield statement
                else:
                    del tasks[at]

    def settings(self):
        rng = self.random
        return {
            "chunks": self.factor,
            "inplace": self.in_place,
            "instances": rng.choice((1, 1, 1, 2, 3)),
            "protocol": rng.choice(('"Simple"', '"Simple"', '"LL"', '"LL128"')),
            "threadblocks": '"manual"' if self.manual else '"auto"',
            "interleaved": rng.random() < 0.5,
            "fusion": rng.random() < 0.9,
            "hoist_waits": rng.random() < 0.3,
        }


def generate_collective(seed):
    """A file with one collective, named `random`."""
    author = Author(seed)
    settings = ", ".join(
        f"{name} = {str(value).lower() if isinstance(value, bool) else value}"
        for name, value in author.settings().items()
    )
    body = "".join(f"    {statement}\n" for statement in author.statements())
    return f"collective random: {author.kind}({settings}) {{\n{body}}}\n", author.ranks
