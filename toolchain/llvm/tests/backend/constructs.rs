//! Runs each construct of the loop IR on this machine. Operands are loaded from memory, to prevent constant folding.

use tinsmith_loops::{Builder, Callee, Expr, FunctionId, Type};

use crate::support::{add_constant, add_function, compile, module, run_words, try_compile};

const I32X4: Type = Type::I32.with_lanes(4);

/// Evaluates expressions of the inputs, and compares the words of each with those expected.
fn check(inputs: &[i32], cases: impl FnOnce(&Expr) -> Vec<(Expr, Vec<i32>)>) {
    let mut expected = inputs.to_vec();
    let module = module(|_, b, data| {
        for (expr, words) in cases(&data) {
            b.store_aligned(data.at(4 * expected.len()), expr, 4);
            expected.extend(words);
        }
    });
    let mut data = inputs.to_vec();
    data.resize(expected.len(), 0x5555_5555);
    assert_eq!(run_words(&module, &data), expected);
}

#[test]
fn scalar_arithmetic() {
    check(&[-100, 7, i32::MAX], |data| {
        let [a, b, max] = [0, 4, 8].map(|at| data.at(at).load(Type::I32));
        let cases = [
            (&a + &b, -93),
            (&a - &b, -107),
            (&a * &b, -700),
            (&a / &b, -14),
            (&a & &b, 4),
            (&a | &b, -97),
            (&a << &b, -12800),
            (&a >> &b, -1),
            (a.unsigned_shr(&b), 0x01ff_ffff),
            (a.min(&b), -100),
            (a.max(&b), 7),
            (max.less_than(&max + 1).select(1, 2), 2),
            (a.less_than(&b).to(Type::I32), -1),
            (a.equals(&b).unsigned_to(Type::I32), 0),
            (a.differs_from(&b).unsigned_to(Type::I32), 1),
            (a.within(0..10).select(&a, &b), 7),
            (data.at(&b).equals(data.at(7)).select(1, 2), 1),
            (data.at(&a).at(104).load(Type::I32), 7),
            (data.load(Type::I8).unsigned_to(Type::I32), 156),
            (data.at(1).load_aligned(Type::I16, 1).to(Type::I32), -1),
            (((a.to(Type::I64) * max.to(Type::I64)) >> 32).to(Type::I32), -50),
            (Expr::intrinsic("llvm.ctpop.i32", Type::I32, [b]), 3),
        ];
        cases.into_iter().map(|(expr, word)| (expr, vec![word])).collect()
    });
}

#[test]
fn vectors() {
    check(&[1, -2, 3, -4, 50, 60, 70, 80], |data| {
        let (a, b, first) = (data.load(I32X4), data.at(16).load(I32X4), data.load(Type::I32));
        vec![
            (&a * &b + -1, vec![49, -121, 209, -321]),
            (a.max(&first), vec![1, 1, 3, 1]),
            (a.less_than(0).select(&b, &a), vec![1, 60, 3, 80]),
            (first.equals(1).select(&b, &a), vec![50, 60, 70, 80]),
            (a.shuffle(&b, [7, 0]), vec![80, 1]),
            (a.shuffle(&b, [5]), vec![60]),
            (first.join(&a.pick([1])), vec![1, -2]),
            (Expr::vector(vec![9.into(), first.clone()]), vec![9, 1]),
            (b.to(Type::I8).bits_as(Type::I32), vec![i32::from_le_bytes([50, 60, 70, 80])]),
            (Expr::intrinsic("llvm.vector.reduce.add.v4i32", Type::I32, [b]), vec![260]),
        ]
    });
}

#[test]
fn a_shared_node_is_translated_once() {
    check(&[3], |data| {
        let grown = (0..64).fold(data.load(Type::I32), |x, _| &x * &x + 1);
        vec![(grown, vec![(0..64).fold(3_i32, |x, _| x.wrapping_mul(x).wrapping_add(1))])]
    });
}

#[test]
fn masked_stores() {
    let module = module(|_, b, data| {
        let lanes = b.bind("lanes", data.load(I32X4));
        b.store_masked(data.clone(), &lanes * 10, lanes.less_than(0));
        b.store_masked(data.at(16), 7.into(), lanes.pick([0]).less_than(0));
        b.store_masked(data.at(20), 7.into(), lanes.pick([1]).less_than(0));
    });
    assert_eq!(run_words(&module, &[1, -2, 3, -4, 0, 0]), [1, -20, 3, -40, 0, 7]);
    assert!(compile("cortex-m55", &module).asm.unwrap().contains("vstrwt.32"));
}

#[test]
fn loops_branches_and_switches() {
    let module = module(|_, b, data| {
        b.count("i", data.load(Type::I32), |b, i| {
            let cell = data.at(i * 4 + 4);
            let x = b.variable("x", cell.load(Type::I32));
            b.if_else(
                x.get().less_than(0),
                |b| b.repeat(3, |b| b.assign(x, x * 2)),
                |b| b.switch(x.get(), 3, |b, case| b.assign(x, [11, 22, 33][case])),
            );
            b.store(cell, x.get());
        });
    });
    assert_eq!(run_words(&module, &[4, 2, -5, 0, 1, 9]), [4, 33, -40, 11, 22, 9]);
}

#[test]
fn calls_constants_and_reserved_space() {
    let module = module(|module, b, data| {
        let mut copy = Builder::default();
        let (from, to) = (copy.parameter("from", Type::POINTER), copy.parameter("to", Type::POINTER));
        copy.count("i", 3, |b, i| b.store(to.at(&i * 4), from.at(i * 4).load(Type::I32) + 1));
        let copy = Callee::Function(add_function(module, "copy", copy.finish(None)));
        let (space, pointers) = (b.reserve("space", Type::I32, 3), b.reserve("pointers", Type::POINTER, 2));
        b.store(pointers.clone(), space.clone());
        b.call(copy.clone(), vec![add_constant(module, "table", &[10, 20, 30]), pointers.load(Type::POINTER)]);
        b.call(copy.clone(), vec![space, data.clone()]);
        // The buffers overlap, so each store feeds the next load.
        b.call(copy, vec![data.at(8), data.at(12)]);
    });
    assert_eq!(run_words(&module, &[0; 6]), [12, 22, 32, 33, 34, 35]);
}

#[test]
fn loops_stay_as_written() {
    let module = module(|_, b, data| b.count("i", 64, |b, i| b.store(data.at(i), Expr::int(Type::I8, 0))));
    let ir = compile("cortex-a76", &module).llvm_ir.unwrap();
    assert_eq!((ir.matches("store ").count(), ir.matches("store i8").count()), (1, 1), "{ir}");
}

#[test]
fn malformed_modules_are_errors() {
    let refusal = |module| try_compile("cortex-m4f", &module).unwrap_err().to_string();
    let intrinsic = |name: &'static str| {
        module(|_, b, data| b.store(data.clone(), Expr::intrinsic(name, Type::I32, [data.load(Type::I32)])))
    };
    assert!(refusal(intrinsic("llvm.nothing")).contains("in `run`: LLVM has no intrinsic `llvm.nothing`"));
    assert!(refusal(intrinsic("llvm.smax.i32")).contains("llvm.smax.i32"));
    let recursive = module(|_, b, data| b.call(Callee::Function(FunctionId(0)), vec![data]));
    assert!(refusal(recursive).contains("not an earlier one"));
    assert!(refusal(module(|module, _, _| drop(add_constant(module, "run", &[1])))).contains("two symbols"));
}
