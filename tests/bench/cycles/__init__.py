"""The cycle models. Each is a function of the code that ran, so it gives the same figure on every machine."""

from pathlib import Path

from . import m7, m55, mca, rv32
from .listing import Listing
from .pipeline import simulate
from .trace import Sample, read_samples

TABLES = ("m0plus", "m3", "m4")  # The meter times these cores itself.


def meter_options(model: str) -> str:
    return f",table={model}" if model in TABLES else ""


def timed_samples(model: str, log: str, image: Path) -> list[Sample]:
    """The samples in the meter's log, with the model's cycles on each step."""
    samples = read_samples(log)
    match model:
        case "m7":
            listing = Listing(image, "--mcpu=cortex-m7")
            simulate(samples, listing, m7.Core())
            m7.add_mispredictions(samples, listing)
        case "m55":
            simulate(samples, Listing(image, "--mcpu=cortex-m55"), m55.Core())
        case "rv32":
            simulate(samples, Listing(image, "--mattr=+m,+f,+d,+c,+v"), rv32.Core())
        case "a53":
            mca.estimate(samples, Listing(image, "--mcpu=cortex-a53"), "-mcpu=cortex-a55")
        case "a76":
            mca.estimate(samples, Listing(image, "--mcpu=cortex-a76"), "-mcpu=neoverse-n1", "-dispatch=4")
        case _:
            assert model in TABLES, model
    return samples
