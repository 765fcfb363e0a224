"""Writes step.mlir: one step of gradient descent for a network that learns which points lie inside a circle."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

BATCH, HIDDEN, RATE = 16, 8, 0.5

random = np.random.default_rng(0)
# A reset makes what is carried zero, so that is each weight's change from these.
START = [random.normal(size=shape).astype(np.float32) for shape in [(2, HIDDEN), (HIDDEN,), (HIDDEN,)]]


def mean_loss(changes: list[Array], points: Array, labels: Array) -> Array:
    first, bias, second = (start + change for start, change in zip(START, changes, strict=True))
    logits = jnp.tanh(points @ first + bias) @ second
    return jnp.mean(jax.nn.softplus(logits) - labels * logits)


def step(changes: list[Array], points: Array, labels: Array) -> tuple[Array, ...]:
    loss, gradients = jax.value_and_grad(mean_loss)(changes, points, labels)
    return *(change - RATE * gradient for change, gradient in zip(changes, gradients, strict=True)), loss


if __name__ == "__main__":
    # Debug locations give the inputs their names. This keeps folders out of them.
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    lowered = jax.jit(step).lower(START, jnp.zeros((BATCH, 2)), jnp.zeros(BATCH))
    Path(__file__).with_name("step.mlir").write_text(lowered.as_text(debug_info=True))
