"""`--adapt`: decodes a speaker's speech, and lets the model fit itself to the best paths."""

from collections.abc import Iterable

import numpy as np

from harpynet.arrays import Int32Array
from harpynet.models.base import AcousticModel, TaskName
from harpynet.models.costs import SegmentScorer
from harpynet.search.engine import Engine
from harpynet.search.workspace import Detail
from harpynet.segmentation.segments import Segment


def adapted_model(
    model: AcousticModel, engine: Engine, task: TaskName, segments: Iterable[Segment]
) -> AcousticModel:
    scorers: dict[int, tuple[AcousticModel, SegmentScorer]] = {}  # keeping a model keeps its id

    def first_pass(latest: AcousticModel, segment: Segment) -> Int32Array:
        if id(latest) not in scorers:
            scorers[id(latest)] = latest, latest.segment_scorer(engine.network.columns, task)
        search = engine.decoder.start(engine.settings.pruning, detail=Detail.STATES)
        for costs in scorers[id(latest)][1].score(segment):
            search.advance(costs)
        best = search.finish().best
        return best.columns if best.complete else np.full(len(segment), -1, np.int32)

    return model.adapted(segments, first_pass)
