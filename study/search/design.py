"""The experimental design: the runs that tune the other settings, and those that measure factors.

It is stored with the study and only ever grows, so a resumed or extended study keeps its runs.
"""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from study.search.blocks import create_blocks
from study.spaces.arms import find_arm, list_arms, list_separate_arms
from study.spaces.space import Params, Space

MAX_CANDIDATE_COUNT = 8
MIN_RUNS_PER_CANDIDATE = 4
"""Fewer cannot tell a level's own optimum from noise."""
TUNING_SEED_OFFSET, BLOCK_SEED_STEP = 500, 1000
SOBOL_POINT_COUNT = 64
MIN_CANDIDATE_DISTANCE = 0.04
"""As a share of a range. Nearer values count as equal."""
Selection = tuple[Params, list[Params]]
"""Levels of factors, and the candidates that cells with those levels run with."""


@dataclass(frozen=True)
class Block:
    """Runs that share their seeds and folds. In the factorial, it has each level equally often."""

    cells: list[Params]
    """Each has a level of every factor."""
    candidate: Params
    """The values of the other searched settings, unless tuning has selected them."""
    seed_offset: int
    fold_index: int = 0
    """Into `Space.dev_folds`."""


@dataclass(frozen=True)
class Design:
    tuning: list[Block] = field(default_factory=list)
    factorial: list[Block] = field(default_factory=list)
    selected: list[Selection] = field(default_factory=list)
    """The result of tuning. A cell takes the first whose levels it has."""
    has_arms: bool = True
    """Whether a conditional factor is merged with the one that it depends on."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(data: dict[str, Any] | None) -> "Design":
        if not data:
            return Design()
        tuning, factorial = ([Block(**b) for b in data[key]] for key in ("tuning", "factorial"))
        return Design(tuning, factorial, [*map(tuple, data["selected"])], data["has_arms"])

    @property
    def awaits_tuning(self) -> bool:
        return bool(self.tuning) and not self.selected

    def list_tuning_runs(self, space: Space) -> list[tuple[Params, Params]]:
        """Return each run's candidate and params."""
        return [
            (block.candidate, params)
            for block in self.tuning
            for cell in block.cells
            for params in space.list_seeded_runs(
                block.candidate | cell, block.seed_offset, block.fold_index
            )
        ]

    def list_factorial_runs(self, space: Space) -> list[list[Params]]:
        """Return each block's runs. There are none until tuning has ended."""

        def add_candidate(cell: Params, index: int) -> Params:
            matches = (c for levels, c in self.selected if levels.items() <= cell.items())
            candidates = next(matches, [self.factorial[index].candidate])
            # Strict alternation would follow the last factor, whose level also alternates.
            return candidates[index.bit_count() % len(candidates)] | cell

        return [
            [
                params
                for cell in block.cells
                for params in space.list_seeded_runs(
                    add_candidate(cell, index), block.seed_offset, block.fold_index
                )
            ]
            for index, block in enumerate([] if self.awaits_tuning else self.factorial)
        ]


def count_cells(blocks: list[Block]) -> int:
    return sum(len(block.cells) for block in blocks)


def extend_design(design: Design, space: Space, other_run_count: int) -> Design:
    """Add the blocks that fit in `space.trials`, besides `other_run_count` runs of other phases.

    The factorial takes half of the budget, in whole grids, but at least one grid or as much of one
    as fits. Tuning takes up to a third, and is planned only together with the first blocks.
    """
    if not (arms := list_arms(space) if design.has_arms else list_separate_arms(space)):
        return design
    level_counts, seed_count = [*map(len, arms.values())], len(space.seeds)
    grid_size, block_size = math.prod(level_counts), math.lcm(*level_counts)
    budget, existing_count = space.trials // seed_count, count_cells(design.factorial)
    available = (space.trials - other_run_count) // seed_count - count_cells(design.tuning)
    candidates = _list_candidates(space)
    if "seed" in space.search:  # A second grid would need seeds that are not listed.
        cell_count = grid_size
    elif len(candidates) == 1:  # Nothing is left to tune or search.
        cell_count = budget
    else:
        cell_count = grid_size * max(1, min(budget // 2, available) // grid_size)
    cell_count = min(cell_count, available)
    if cell_count >= block_size or existing_count:
        cell_count -= cell_count % block_size
    if cell_count <= existing_count:
        return design

    def create_cells(existing: list[Params], count: int) -> list[list[Params]]:
        indices = [tuple(find_arm(v, cell) or 0 for v in arms.values()) for cell in existing]
        return [
            [
                {k: x for v, i in zip(arms.values(), c, strict=True) for k, x in v[i].items()}
                for c in block
            ]
            for block in create_blocks(level_counts, indices, count)
        ]

    tuning, factorial = list(design.tuning), list(design.factorial)
    cells_per_candidate = block_size * math.ceil(MIN_RUNS_PER_CANDIDATE / block_size)
    max_candidate_count = min(budget // 3, available - cell_count) // cells_per_candidate
    if not factorial and (count := min(max_candidate_count, len(candidates))) > 1:
        tuning_cells = (cell for block in create_cells([], cells_per_candidate) for cell in block)
        tuning = [
            Block(
                [cell], candidate, TUNING_SEED_OFFSET + BLOCK_SEED_STEP * index, index * seed_count
            )
            for index, cell in enumerate(tuning_cells)
            for candidate in candidates[:count]
        ]
    existing = [cell for block in factorial for cell in block.cells]
    for cells in create_cells(existing, cell_count - existing_count):
        # With several seeds for each cell, only a repeated grid needs new ones.
        seed_index = len(factorial) if seed_count == 1 else existing_count // grid_size
        # Without a tuning phase, each block has another candidate, and so has every level.
        candidate = {} if tuning else candidates[len(factorial) % len(candidates)]
        factorial.append(
            Block(cells, candidate, BLOCK_SEED_STEP * seed_index, seed_index * seed_count)
        )
        existing_count += len(cells)
    return replace(design, tuning=tuning, factorial=factorial)


def _list_candidates(space: Space) -> list[Params]:
    """Return values of the searched settings that are not factors: defaults, then Sobol points."""
    names = [name for name in space.search if name != "seed" and name not in space.factors]
    points = [{name: space.get_default(name) for name in names}]
    if names:
        from scipy.stats import qmc

        cells = [arm for arms in list_arms(space).values() for arm in arms]

        def list_active_values(point: Params) -> list[Params]:
            """A cell may read only some of the settings, as a geometry does its own."""
            runs = (space.fill_params(point | cell) for cell in cells)
            return [{name: params[name] for name in names if name in params} for params in runs]

        known = [list_active_values(points[0])]
        # The first point is a corner of the space.
        for quantiles in qmc.Sobol(len(names), scramble=False).random(SOBOL_POINT_COUNT)[1:]:
            pairs = zip(names, quantiles.tolist(), strict=True)
            point = {name: space.search[name].get_quantile(q) for name, q in pairs}
            values = list_active_values(point)
            if not any(_is_duplicate(space, values, other) for other in known):
                points.append(point)
                known.append(values)
            if len(points) == MAX_CANDIDATE_COUNT:
                break
    return points


def _is_duplicate(space: Space, first: list[Params], second: list[Params]) -> bool:
    """Two candidates must differ for some cell, and for every cell that reads a range."""

    def are_near(a: Params, b: Params) -> bool:
        dimensions = {name: space.search[name] for name in a}
        return a.keys() == b.keys() and all(
            a[k] == b[k]
            if d.values
            else abs(d.get_fraction(a[k]) - d.get_fraction(b[k])) < MIN_CANDIDATE_DISTANCE
            for k, d in dimensions.items()
        )

    near = [a for a, b in zip(first, second, strict=True) if are_near(a, b)]
    return len(near) == len(first) or any(not space.search[k].values for a in near for k in a)
