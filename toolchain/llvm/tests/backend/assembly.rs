//! Inline assembly: operands, registers and errors.

use tinsmith_loops::{Assembly, Module, Operand, Type};

use crate::support::{asm, assembly, compile, module, section, try_compile};

#[test]
#[cfg(target_arch = "x86_64")]
fn operands_keep_their_numbers() {
    let module = module(|_, b, data| {
        let (sum, double) = (b.variable("sum", data.load(Type::I32)), b.declare("double", Type::I32));
        b.count("i", 3, |b, i| {
            let operands = vec![
                Operand::In("r".into(), sum.get()),
                Operand::Out("r".into(), double),
                Operand::Stack(i),
                Operand::InOut("r".into(), sum),
                Operand::Stack(1000.into()),
            ];
            // Both outputs are written before the input, which equals `sum`, is read.
            let lines = ["movl $$0, $1", "addl $2, $3", "addl $4, $3", "leal (${0:q},${0:q}), $1"];
            b.assembly(assembly(&lines, operands, &["cc"]));
        });
        b.store(data.clone(), sum.get());
        b.store(data.at(4), double.get());
    });
    assert_eq!(crate::support::run_words(&module, &[5, 0]), [3008, 4012]);
}

/// A loop around a block that holds all of Thumb's registers, and reads two more values from the stack.
fn full_house() -> Module {
    module(|_, b, data| {
        let names = (0..13).map(|number| format!("{{r{number}}}")).chain(["{lr}".to_owned()]);
        let held: Vec<_> =
            names.enumerate().map(|(at, name)| (name, b.variable("held", data.at(4 * at).load(Type::I32)))).collect();
        b.count("i", 9, |b, i| {
            let mut operands = vec![Operand::Stack(77.into()), Operand::Stack(i)];
            // The loop's counter needs one register between the blocks.
            operands.push(Operand::Out(held[0].0.clone(), held[0].1));
            operands.extend(held[1..].iter().map(|(name, var)| Operand::InOut(name.clone(), *var)));
            b.assembly(assembly(&["ldr $2, $0", "ldr $9, $1", "add $15, $10"], operands, &["cc", "memory"]));
        });
        held.iter().enumerate().for_each(|(at, (_, var))| b.store(data.at(4 * at), var.get()));
    })
}

#[test]
fn thumb_blocks_get_every_register_and_stack_operands_cost_none() {
    for target in ["cortex-m0plus", "cortex-m4f", "cortex-m55"] {
        let text = asm(target, &full_house()).replace("[sp]", "[sp, #0]");
        let (before, block) = text.split_once("@APP").unwrap();
        let (outside, inside) = before.rsplit_once("Loop Header").unwrap();
        let stores = |code: &str, register: &str| {
            let slot = block.split_once(&format!("ldr\t{register}, ")).unwrap().1.lines().next().unwrap();
            assert!(slot.starts_with("[sp, #"), "{text}");
            code.lines().filter(|line| line.contains("\tstr") && line.contains(slot)).count()
        };
        assert!(block.contains("add\tlr, r8"), "{text}");
        assert_eq!((stores(outside, "r0"), stores(inside, "r0"), stores(inside, "r7")), (1, 0, 1), "{text}");
    }
}

#[test]
fn a_pin_costs_nothing() {
    let code = |target, pinned: bool| {
        let module = module(|_, b, data| {
            let x = b.variable("x", data.load(Type::I32));
            if pinned {
                let operands = vec![Operand::InOut("r".to_owned(), x)];
                b.assembly(Assembly { operands, ..Assembly::default() });
            }
            b.store(data.at(4), x.get());
        });
        section(&compile(target, &module).object, ".text.m_run").unwrap().len()
    };
    for target in ["cortex-m0plus", "cortex-m4f", "rv32imc", "cortex-a53"] {
        assert_eq!(code(target, true), code(target, false), "{target}");
    }
}

#[test]
fn bad_assembly_is_an_error() {
    for (line, clobber, expected) in [
        ("frobnicate r0", "cc", "invalid instruction"),
        ("smlad r0, r0, r0, r0", "r0", "requires: dsp"),
        ("mov r0, $3", "r0", "no operand `$3`"),
        ("nop", "pc", "reserved registers"),
    ] {
        let module = module(|_, b, _| b.assembly(assembly(&[line], Vec::new(), &[clobber])));
        let message = try_compile("cortex-m3", &module).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
