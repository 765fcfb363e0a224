"""Writes tests/fixtures/stablehlo: JAX functions as StableHLO text, with seeded inputs and JAX's outputs."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen
from jax import lax
from jax.scipy import special

# An array, or any nest of them.
Tree: TypeAlias = Any
Function = Callable[..., Tree]
Input = tuple[str, tuple[int, ...]]

FOLDER = Path(__file__).resolve().parent.parent / "fixtures/stablehlo"
SAMPLES = 3

# The ways that JAX prints a module.
FORMS: dict[str, Callable[[Any, list[Tree]], str]] = {
    "plain": lambda jitted, inputs: jitted.lower(*inputs).as_text(),
    "debug": lambda jitted, inputs: jitted.lower(*inputs).as_text(debug_info=True),
    "export": lambda jitted, inputs: jax.export.export(jitted)(*inputs).mlir_module(),
    "generic": lambda jitted, inputs: jitted.lower(*inputs).compiler_ir().operation.get_asm(print_generic_op_form=True),
}
FIXTURES: list[tuple[Function, str, tuple[Input, ...]]] = []


def fixture(form: str, *inputs: Input) -> Callable[[Function], None]:
    return lambda function: FIXTURES.append((function, form, inputs))


def floats(*shape: int) -> Input:
    return "float32", shape


def weights(*shape: int) -> Tree:
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@fixture("plain", floats(12), floats(12))
def real_functions(x: Tree, y: Tree) -> Tree:
    edges = jnp.concatenate(
        [x * 3, jnp.array([0, -0.0, 1, -1, 0.5, 2.5, 30, -30, jnp.inf, -jnp.inf, jnp.nan]) * (y[0] < 9)]
    )
    unary = [lax.abs, lax.sign, lax.floor, lax.ceil, lax.round, jnp.round, lax.sqrt, lax.rsqrt, lax.cbrt]
    unary += [lax.exp, lax.expm1, lax.log, lax.log1p, lax.logistic]
    unary += [lax.sin, lax.cos, lax.tan, lax.asin, lax.acos, lax.atan]
    unary += [lax.sinh, lax.cosh, lax.tanh, lax.asinh, lax.acosh, lax.atanh]
    unary += [lax.erf, lax.erfc, lax.erf_inv, lax.lgamma, lax.square, lax.is_finite]
    binary = [lax.div, lax.rem, lax.max, lax.min, lax.pow, lax.atan2, lax.ge, lax.ne]
    return (
        [function(edges) for function in unary],
        [function(edges, edges[::-1]) for function in binary],
        (
            special.digamma(x * 3),
            lax.nextafter(x, y).view(jnp.int32),
            lax.clamp(-0.5, x, 0.5),
            lax.reduce_precision(edges, 4, 3),
        ),
    )


@fixture("generic", ("int32", (8,)), ("uint8", (8,)), floats(8))
def integers(i: Tree, u: Tree, x: Tree) -> Tree:
    wide = i.astype(jnp.uint32) * jnp.uint32(2654435761)
    shifts = [lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic]
    return (
        [shift(value, jnp.flip(value) % 11) for shift in shifts for value in (i, u, wide)],
        (
            i // jnp.flip(i),
            i % 3,
            wide // 7,
            wide > jnp.uint32(1 << 31),
            ~u ^ (u & 5 | 64),
            lax.pow(x, i),
            jnp.sign(i),
            jnp.abs(i),
        ),
        (
            lax.population_count(wide),
            lax.clz(u),
            (x * 100).astype(jnp.int8),
            wide.astype(jnp.float32),
            jnp.any(u > 250),
        ),
        (lax.bitcast_convert_type(x, jnp.uint8), lax.bitcast_convert_type(u.reshape(2, 4), jnp.int32)),
        (i > 0) & (weights(128) > 0).reshape(16, 8),
    )


@fixture("export", ("uint32", (2,)))
def random_numbers(seed: Tree) -> Tree:
    first, second = jax.random.split(jax.random.wrap_key_data(seed))
    return jax.random.bits(first, (5,)), jax.random.normal(second, (2, 3))


@fixture("debug", ("float16", (2, 4)), ("bfloat16", (2, 4)))
def half_floats(h: Tree, b: Tree) -> Tree:
    product = jnp.dot(b, weights(4, 3).astype(jnp.bfloat16), preferred_element_type=jnp.float32)
    return h * h, jnp.maximum(b, 0), h.astype(jnp.bfloat16), jnp.sum(h, 1), jnp.sort(b), h > 0.25, product, b


@fixture("generic", floats(3, 4, 5), ("int32", (4,)))
def movement(x: Tree, i: Tree) -> Tree:
    rows = jnp.abs(i[:3]) % 4
    return (
        (
            x.transpose(2, 0, 1),
            x[::2, ::-1, 1:4],
            jnp.concatenate([x, x[:, :0], x[:, :2]], 1),
            x + jnp.arange(4.0)[:, None],
        ),
        (lax.pad(x, 7.0, [(1, -1, 0), (-1, 2, 2), (0, 0, 1)]), jnp.pad(x, 1), jnp.tril(x), jnp.sum(x[:0], 0)),
        (lax.dynamic_slice(x, tuple(i[:3]), (2, 2, 3)), lax.dynamic_update_slice(x, -x[:2, :1, :2], tuple(i[1:]))),
        (
            x[:, i],
            x[i, :, jnp.flip(i)],
            jnp.take(x, i, 2, mode="fill"),
            jax.vmap(lambda plane, row: plane[row])(x, rows),
        ),
        (
            x.at[:, i].add(1.5),
            x.at[i, 1, i].max(0.5),
            x.at[1:, 2].set(0),
            jax.vmap(lambda plane, row: plane.at[row].mul(2))(x, rows),
        ),
    )


@fixture("plain", floats(2, 3, 4), floats(2, 4, 3), ("int8", (2, 4)))
def products(a: Tree, b: Tree, q: Tree) -> Tree:
    return (
        (
            a @ b,
            a @ weights(4, 5),
            weights(5, 3) @ a,
            jnp.einsum("bij,bji->", a, b),
            jnp.einsum("ijk,kmi->mj", a, weights(4, 6, 2)),
        ),
        jnp.dot(q, (weights(4, 3) * 40).astype(np.int8), preferred_element_type=jnp.int32),
        lax.dot_general(a[0, 0], b[0, 0], (((), ()), ((), ()))),
    )


@fixture("generic", floats(2, 4, 6, 5), floats(6, 2, 3, 2))
def convolutions(x: Tree, kernel: Tree) -> Tree:
    def grouped(x: Tree, kernel: Tree) -> Tree:
        return lax.conv_general_dilated(x, kernel, (2, 1), [(1, 2), (0, 1)], rhs_dilation=(1, 2), feature_group_count=2)

    return (
        (
            grouped(x, kernel),
            grouped(x, weights(6, 2, 3, 2)),
            jax.grad(lambda *both: (grouped(*both) ** 2).mean(), (0, 1))(x, kernel),
        ),
        lax.conv_transpose(x, weights(3, 2, 5, 2), (2, 3), "SAME"),
        lax.conv_general_dilated(x, weights(1, 4, 2, 2), (1, 1), [(-1, 0), (3, -2)], lhs_dilation=(2, 1)),
        (jnp.convolve(x[0, 0, 0], weights(3)), lax.conv(x[None], weights(1, 2, 2, 2, 2), (1, 2, 1), "SAME")),
    )


@fixture("export", floats(5, 6))
def reductions(x: Tree) -> Tree:
    def pool(x: Tree) -> Tree:
        return lax.reduce_window(x, -jnp.inf, lax.max, (3, 2), (2, 1), "SAME")

    return (
        (x.sum(), x.prod(0), x.min(1), x.argmax(0), x.argmin(), jnp.all(x > -1, 1), jax.nn.softmax(x), x.var(1)),
        (
            jnp.cumsum(x, 1),
            lax.cumprod(x, 0, reverse=True),
            lax.cummax(x, 1),
            pool(x),
            jax.grad(lambda x: (pool(x) ** 2).sum())(x),
        ),
        lax.reduce_window(
            x, 0.0, lax.add, (2, 3), (1, 2), [(1, 0), (2, 1)], base_dilation=(2, 1), window_dilation=(1, 2)
        ),
    )


@fixture("export", floats(3, 9), ("int32", (9,)))
def sorting(x: Tree, i: Tree) -> Tree:
    return (
        jnp.sort(x, 0),
        jnp.argsort(i),
        lax.sort((i // 3, x[0]), num_keys=2),
        lax.top_k(x, 3),
        lax.top_k(i, 4),
        jnp.median(x),
    )


@fixture("debug", floats(3, 8), ("complex64", (6,)))
def fourier(x: Tree, z: Tree) -> Tree:
    spectrum, w = jnp.fft.rfft2(x), jnp.flip(z)
    return (
        (
            spectrum,
            jnp.fft.irfft2(spectrum * (1 + 2j)),
            jnp.fft.fft(z),
            jnp.fft.ifft2(z.reshape(2, 3)),
            jnp.fft.irfft(z, 7),
        ),
        (
            jnp.abs(z),
            jnp.angle(z),
            z / w,
            jnp.exp(z),
            jnp.log(z),
            jnp.sqrt(z),
            z @ w.conj(),
            z.sum(),
            z.at[jnp.array([1, 1, 4])].add(w[:3]),
        ),
    )


@fixture("debug", floats(5, 3), ("int32", ()))
def control_flow(x: Tree, n: Tree) -> Tree:
    def cell(state: Tree, row: Tree) -> Tree:
        state = jnp.tanh(state @ weights(3, 3) + lax.cond(row[0] > 0, lambda: row, lambda: x[0]))
        return state, state.sum()

    def swap(_: Tree, pair: Tree) -> Tree:
        return pair[1], lax.fori_loop(0, 2, lambda _, total: total + pair[1], pair[0])

    return (
        lax.scan(cell, jnp.zeros(3), x),
        lax.while_loop(lambda value: value[0] < x.max() + 9, lambda value: (value[0] * 2, value[1] + n), (1.0, 0)),
        lax.switch(n, [jnp.sin, jnp.negative, lambda y: y + x[1], jnp.zeros_like, lambda y: y], x),
        lax.fori_loop(0, n, swap, (x[0], x[1])),
    )


@fixture("plain", floats(4))
def collectives(x: Tree) -> Tree:
    def shard(x: Tree) -> Tree:
        gathered = lax.all_gather(x, "i", tiled=True) + lax.axis_index("i")
        return lax.psum(x, "i") + gathered + lax.ppermute(x, "i", [(0, 0)]) + lax.psum_scatter(x, "i", tiled=True)

    mesh = jax.sharding.Mesh(np.array(jax.devices()[:1]), ("i",))
    return jax.shard_map(shard, mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P("i"))(x)


def applied(module: Tree, x: Tree, **options: Tree) -> Tree:
    """Runs a Flax module with seeded weights."""
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), x, **options))
    return module.apply(jax.tree.map(lambda each: weights(*each.shape) / 2, shapes), x, **options)


@fixture("plain", floats(2, 3, 4))
def spellings(x: Tree) -> Tree:
    """Layers that JAX and Flax spell out in smaller operators."""
    heads = x.reshape(2, 3, 2, 2)
    return (
        [jax.nn.softmax(x), jax.nn.softmax(x, (0, 2)), jax.nn.log_softmax(x, 1)],
        [applied(norm, x) for norm in (linen.LayerNorm(), linen.LayerNorm(use_fast_variance=False), linen.RMSNorm())],
        (x - x.mean(1, keepdims=True)) / jnp.sqrt(x.var(1, keepdims=True) + 1e-5),
        applied(linen.MultiHeadDotProductAttention(2), x, mask=np.tri(3, dtype=bool)),
        jax.nn.dot_product_attention(heads, heads[:, :, :1], heads[:, :, 1:], is_causal=True),
        [jnp.maximum(x, x * np.array([0.1, 0.2, -0.3, 1], np.float32)), jax.nn.leaky_relu(x)],
        jnp.repeat(jnp.repeat(x, 2, 0), 3, 1),
    )


def draw(random: np.random.Generator, dtype: str, shape: tuple[int, ...]) -> Tree:
    if "int" in dtype:
        return np.asarray(random.integers(-6, 7, shape)).astype(dtype)
    values = random.normal(size=shape) + (1j * random.normal(size=shape) if "complex" in dtype else 0)
    return values.astype(dtype)


def write(folder: Path, function: Function, form: str, inputs: tuple[Input, ...]) -> None:
    random, jitted = np.random.default_rng(zlib.crc32(function.__name__.encode())), jax.jit(function)
    samples = [[draw(random, *each) for each in inputs] for _ in range(SAMPLES)]
    outputs = [np.asarray(output) for sample in samples for output in jax.tree.leaves(jitted(*sample))]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.mlir").write_text(FORMS[form](jitted, samples[0]))
    (folder / "inputs.bin").write_bytes(b"".join(value.tobytes() for sample in samples for value in sample))
    (folder / "expected.bin").write_bytes(b"".join(output.tobytes() for output in outputs))


def main() -> None:
    # Debug locations then name no folder.
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    for function, form, inputs in FIXTURES:
        write(FOLDER / function.__name__, function, form, inputs)


if __name__ == "__main__":
    main()
