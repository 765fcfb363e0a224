//! The text form, over every statement and expression.

use tinsmith_loops::{
    Assembly, Builder, Callee, Constant, ConstantId, Expr, Function, FunctionId, Module, Operand, Type,
};

fn kernel() -> Function {
    let mut b = Builder::default();
    let (from, to) = (b.parameter("from", Type::POINTER), b.parameter("to", Type::POINTER).get());
    let sum = b.variable("sum", 0);
    b.sweep(from, 4, 8, |b| {
        let lanes = b.bind("lanes", from.get().load(Type::I8.with_lanes(4)).to(Type::I32) * sum.get());
        b.advance(sum, Expr::intrinsic("llvm.vector.reduce.add.v4i32", Type::I32, [lanes.clone()]));
        b.store_masked(to.clone(), lanes.shuffle(&lanes.max(0), [0, 4, 1, 5]), lanes.less_than(9));
        b.store_aligned(to.at(16), Expr::vector(vec![lanes.pick([3]), 1.into()]).bits_as(Type::I64), 4);
        b.advance(from, 4);
    });
    let word = b.declare("word", Type::I32);
    b.assembly(Assembly {
        lines: vec!["ldr $0, $3".into(), "smlad $1, $0, $2, $1".into()],
        operands: vec![
            Operand::Out("r".into(), word),
            Operand::InOut("{r4}".into(), sum),
            Operand::In("r".into(), 3.into()),
            Operand::Stack(to.load(Type::I8).unsigned_to(Type::I32)),
        ],
        clobbers: vec!["cc".into()],
        loops: Vec::new(),
    });
    b.store(to, sum.get().within(1..5).select((sum + 1) >> 2, 0).to(Type::I8));
    b.finish(None)
}

fn run() -> Function {
    let mut b = Builder::default();
    let arena = b.parameter("arena", Type::POINTER).get();
    let (rows, weights) = (b.reserve("rows", Type::I32, 6), Expr::from(ConstantId(0)));
    b.switch(arena.load(Type::I32), 2, |b, case| {
        b.if_else(
            arena.equals(rows.at(case)),
            |b| b.call(Callee::Function(FunctionId(0)), vec![weights.clone(), rows.clone()]),
            |b| {
                b.call(
                    Callee::External("quantize".to_owned()),
                    vec![weights.at(4), arena.clone(), arena.clone(), case.into()],
                )
            },
        );
    });
    b.finish(Some(0.into()))
}

#[test]
fn a_module_prints() {
    let module = Module {
        name: "kws".into(),
        functions: vec![("kernel".into(), kernel()), ("run".into(), run())],
        weights: Vec::new(),
        constants: vec![Constant { name: "weights".into(), align: 4, bytes: (0..32).collect() }],
        exports: vec![FunctionId(1)],
    };
    insta::assert_snapshot!(module);
}
