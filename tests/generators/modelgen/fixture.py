"""The fixture that several cases make together."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from zlib import crc32

import numpy as np

from modelgen import meaning
from modelgen.case import SAMPLES, Case
from modelgen.file import ModelFile
from modelgen.recording import REFERENCE, Sample, run_where_possible


def record(folder: Path, cases: Sequence[Case]) -> None:
    """Writes one model with all the cases side by side. Each is recorded alone, since their runtimes may differ."""
    whole = ModelFile()
    inputs: list[int] = []
    outputs: list[int] = []
    samples: list[Sample] = [[] for _ in range(SAMPLES)]
    results: list[meaning.Expected] = []
    for position, given in enumerate(cases):
        random = np.random.default_rng(crc32(given.operator.encode()) + position)
        case = replace(given, inputs=[x and replace(x.settled(random)) for x in given.inputs])
        operands = [x for x in case.inputs if x and x.role == "input"]
        own_samples = [[x.draw(random, index == SAMPLES - 1) for x in operands] for index in range(SAMPLES)]
        alone = ModelFile()
        model = alone.serialize(*case.add_to(alone))
        # TFLite Micro takes hybrid layers, and reads their weights as floats.
        runtimes = [REFERENCE] if case.is_hybrid else case.runtimes
        recorded = run_where_possible(model, own_samples, len(case.outputs), runtimes)
        columns = {x: np.stack([sample[at] for sample in own_samples]) for at, x in enumerate(operands)}
        results += meaning.expected(
            case, columns, [np.stack(each) for each in zip(*recorded, strict=True)], runtimes[0]
        )
        own_inputs, own_outputs = case.add_to(whole)
        inputs += own_inputs
        outputs += own_outputs
        for index in range(SAMPLES):
            samples[index] += own_samples[index]
    meaning.write_expected(folder, whole.serialize(inputs, outputs), samples, results)
