"""An image's disassembly, from which the models read the instructions of each stretch."""

import bisect
import re
from pathlib import Path
from typing import NamedTuple

from ..shell import Failure, call
from .trace import Step

LINE = re.compile(r"^ *([0-9a-f]+): ([0-9a-f ]+)\t(\S+)\t?(.*)$", re.MULTILINE)
COMMENT = re.compile(r"\s*(@|//|# ).*")
TARGET = re.compile(r"0x[0-9a-f]+ <.*")


class Instruction(NamedTuple):
    name: str
    operands: str  # An address in the code is replaced by ".".
    size: int


class Listing:
    def __init__(self, image: Path, core: str) -> None:
        text = call(["llvm-objdump-22", "--disassemble", "--disassemble-zeroes", core, image])
        lines = LINE.findall(text.stdout)
        self.addresses = [int(address, 16) for address, *_ in lines]
        self.instructions = [
            Instruction(name, TARGET.sub(".", COMMENT.sub("", operands)), len(digits.replace(" ", "")) // 2)
            for _, digits, name, operands in lines
        ]

    def indices(self, step: Step) -> range:
        found = range(*(bisect.bisect_left(self.addresses, address) for address in step.stretch))
        if len(found) * step.times != step.instructions:
            raise Failure(f"the disassembly at {step.stretch[0]:#x} in {step.function} is not what ran")
        return found

    def code(self, step: Step) -> list[Instruction]:
        return [self.instructions[i] for i in self.indices(step)]
