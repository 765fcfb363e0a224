"""Branches, loops and resource variables."""

from collections.abc import Sequence

from modelgen.body import Body, arguments
from modelgen.case import Case, Operand, constant
from modelgen.random.dice import require
from modelgen.random.draft import Draft, Form, settled
from modelgen.random.generators import generates

TOTAL = "ADD AVERAGE_POOL_2D CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED MAXIMUM MAX_POOL_2D REVERSE_V2 SUB TRANSPOSE"
"""These may be fed their own results, which a draft does not foresee: they are defined for any numbers."""


def carried(d: Draft) -> Operand:
    return d.pick(d.dice.choice(("f32", "i8", "i8", "i16", "i32", "bool")))


def nested(d: Draft, form: Form) -> list[Form]:
    """What may run inside. State may not, since a draft takes each operator to run once for each sample."""
    return [each for each in d.forms if each.runtime is form.runtime and not each.generator.is_stateful]


def step(
    d: Draft, form: Form, x: Operand, others: Sequence[Operand], *, is_fed_back: bool
) -> tuple[list[Case], Operand]:
    """Cases that take `x` to a value of its type. What else they need is an input of the model.

    The quantization is the same too, since the runtimes copy stored numbers into a subgraph or a variable.
    """
    forms = [each for each in nested(d, form) if each.kind == each.result == x.kind]
    if is_fed_back:
        forms = [each for each in forms if each.operator in TOTAL.split()]
    require(forms)
    inner = d.inner([*others, x], forms)
    inner.grow(
        lambda cases: x in arguments(cases) and [(y.kind, y.shape) for y in cases[-1].outputs] == [(x.kind, x.shape)],
        like=x,
    )
    require(inner.cases[-1].outputs[0] in inner.values)
    require(not is_fed_back or all(y.kind != "i32" or abs(d.stored(y)).max() < 2**24 for y in inner.values))
    return inner.cases, inner.cases[-1].outputs[0]


def copy_of(d: Draft, y: Operand) -> Operand:
    """A result that has the type and the error of a subgraph's."""
    copy = y.as_result()
    d.known[copy] = d.known[y]
    return copy


@generates("IF", weight=4)
def branch(d: Draft, form: Form) -> list[Case]:
    x, condition = carried(d), d.pick("bool", shape=d.dice.choice(((), (1,))))
    then = d.inner([x], nested(d, form))
    for _ in range(d.dice.randint(1, 2)):
        then.grow()
    y = then.cases[-1].outputs[0]
    require(y in then.values)
    otherwise, other = step(d, form, d.like(y, y.shape), [x], is_fed_back=False)
    given = arguments([*then.cases, *otherwise])
    bodies = {"thenSubgraphIndex": Body(given, then.cases, [y]), "elseSubgraphIndex": Body(given, otherwise, [other])}
    result = copy_of(d, max(y, other, key=lambda each: d.known[each].error))
    return [Case(form.operator, [condition, *given], [result], "If", dict(bodies))]


@generates("WHILE", rounds=True, weight=4)
def loop(d: Draft, form: Form) -> list[Case]:
    x, iterations = carried(d), d.pick("i32", shape=d.dice.choice(((), (1,))), within=(0, 3))
    require(x is not iterations and x.role != "constant")
    cases, y = step(d, form, x, [], is_fed_back=True)
    require(iterations not in arguments(cases))
    others = [each for each in arguments(cases) if each is not x]
    left, goes_on = iterations.as_result(), Operand("bool", iterations.shape).as_result()
    counter, given = iterations.as_result(), [x, *others]
    test = Body([counter, *given], [Case("GREATER", [counter, constant(0)], [goes_on])], [goes_on])
    body = Body([counter, *given], [*cases, Case("SUB", [counter, constant(1)], [left], "Sub")], [left, y, *others])
    results = [iterations.as_result(), copy_of(d, y), *(each.as_result() for each in others)]
    fields: dict[str, object] = {"condSubgraphIndex": test, "bodySubgraphIndex": body}
    return [Case(form.operator, [iterations, *given], results, "While", fields)]


@generates("ASSIGN_VARIABLE CALL_ONCE READ_VARIABLE VAR_HANDLE", rounds=True, is_stateful=True)
def variable(d: Draft, form: Form) -> list[Case]:
    """It is read, changed and assigned, at times in a branch. A model's first operator may give it contents."""
    x, handle = carried(d), Operand("resource", ())
    name: dict[str, object] = {"container": "", "sharedName": f"variable {len(d.cases)}"}
    find, old = Case("VAR_HANDLE", [], [handle], "VarHandle", name), x.as_result()
    d.known[old] = d.known[x]
    cases, new = step(d, form, old, [x], is_fed_back=True)
    assign = Case("ASSIGN_VARIABLE", [handle, new], [])
    if d.dice.chance(0.3):
        bodies = {"thenSubgraphIndex": Body([new], [find, assign], []), "elseSubgraphIndex": Body([new], [], [])}
        assign = Case("IF", [d.pick("bool", [0]), new], [], "If", dict(bodies))
    cases = [find, Case("READ_VARIABLE", [handle], [old]), *cases, assign]
    if d.dice.chance(0.3):
        cases.append(Case("READ_VARIABLE", [handle], [copy_of(d, new)]))
    if form.operator != "CALL_ONCE":
        return cases
    require(not d.cases)
    start = Body([], [find, settled(Case("ASSIGN_VARIABLE", [handle, x.fixed()], []), d.dice)], [])
    return [Case(form.operator, [], [], "CallOnce", {"initSubgraphIndex": start}), *cases]
