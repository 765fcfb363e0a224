//! Bounds the cycles of loop IR before LLVM has chosen its instructions.
//!
//! Each figure is for the slowest operands, with no wait states. On a core with few registers, every variable is taken
//! to be reloaded where it is read. Each vector operation that may lack an instruction is taken to be done a lane at a time.

use std::collections::HashMap;

use tinsmith_loops::{Assembly, BinaryOp, Callee, CastOp, Expr, ExprKind, Function, Operand, Scalar, Stmt, Type};
use tinsmith_target::{Core, Pipeline};

use super::segments::Exit;
use crate::isa::Machine;

/// A call, with the registers that its function saves and restores.
const CALL: u64 = 70;
/// Finding a segment and charging for it, apart from the call.
const DISPATCH: u64 = 70;
/// What `step` and the check of external weights do around the segments, apart from their calls.
const STEP: u64 = 260;
const LOAD: u64 = 3;
/// Taking a lane out of a vector, or putting it back.
const LANE: u64 = 3;

/// The cycles of an operation in hardware, and on the slowest core in libgcc's routine or in an image's own.
const MULTIPLY: [u64; 2] = [3, 300];
const LONG_MULTIPLY: [u64; 2] = [14, 90];
const DIVIDE: [u64; 2] = [24, 410];
const FLOAT_ADD: [u64; 2] = [4, 170];
/// Thumb-2's routine shifts a subnormal factor into place a bit at a time.
const FLOAT_MULTIPLY: [u64; 2] = [4, 420];
/// An operation inside a function of libjit, few of whose operands can be subnormal.
const FLOAT_OPERATION: [u64; 2] = [4, 200];
const FLOAT_DIVIDE: [u64; 2] = [24, 700];
const FLOAT_COMPARE: [u64; 2] = [6, 90];
const FLOAT_CAST: [u64; 2] = [14, 330];
/// These always call libgcc on a 32-bit core.
const LONG_DIVIDE: u64 = 2400;
const LONG_FLOAT_CAST: u64 = 4000;
/// How much longer libgcc's routines that multiply take on a core that must do so a bit at a time.
const WITHOUT_MULTIPLIER: u64 = 3;

pub struct Timing {
    pub pointer_bytes: usize,
    /// The cycles of a plain instruction, with any wait for its operands.
    instruction: u64,
    branch: u64,
    /// Whether it has only the eight registers and the short immediates of Thumb-1.
    is_thumb1: bool,
    /// Whether it has so many registers that the allowance for waiting covers the few reloads.
    has_many_registers: bool,
    multiplies: bool,
    divides: bool,
    has_fpu: bool,
    divides_floats: bool,
    has_float_vectors: bool,
    /// The cycles to allow for some of the program's functions. The others get none.
    allowances: HashMap<String, u64>,
}

impl Timing {
    pub fn new(core: &Core, machine: &Machine, allowances: HashMap<String, u64>) -> Self {
        let (is_arm32, is_riscv) = (core.architecture.is_arm32(), core.architecture.is_riscv());
        let (instruction, branch) = match core.pipeline {
            Pipeline::CortexM0plus | Pipeline::CortexM3 | Pipeline::CortexM4 => (1, 5),
            Pipeline::CortexM7 => (2, 11),
            _ => (2, 5),
        };
        Self {
            pointer_bytes: machine.pointer_bytes,
            instruction,
            branch,
            is_thumb1: is_arm32 && !core.has("thumb2"),
            has_many_registers: instruction > 1 && machine.arithmetic.long_integers.count > 8,
            multiplies: !is_riscv || core.has("zmmul"),
            divides: if is_riscv { core.has("m") } else { !is_arm32 || core.has("hwdiv") },
            has_fpu: machine.arithmetic.has_fpu,
            divides_floats: machine.arithmetic.divides_floats,
            has_float_vectors: machine.arithmetic.floats.lanes > 1,
            allowances,
        }
    }

    /// What a step takes besides its segments. That includes the dispatch of one that it then cannot afford.
    pub fn step_overhead(&self) -> u64 {
        STEP + 2 * CALL + DISPATCH
    }

    /// What a segment takes besides its body and its exit, if it loads or saves variables of these types.
    pub fn segment_overhead(&self, variables: impl Iterator<Item = Type>) -> u64 {
        let access =
            |ty: Type| (LOAD + 2) * if ty.scalar == Scalar::Bool { 2 * ty.lanes as u64 } else { self.registers(ty) };
        CALL + DISPATCH + variables.map(access).sum::<u64>()
    }

    pub fn exit(&self, exit: &Exit) -> u64 {
        2 * self.branch + exit.operands().iter().map(|operand| self.expr(operand) + LOAD).sum::<u64>() + 2 * LOAD
    }

    /// A function's cycles with those of calling it. `bounds` has the same for each earlier function.
    pub fn function(&self, function: &Function, bounds: &[Option<u64>]) -> Option<u64> {
        self.block(&function.body, bounds)?
            .checked_add(CALL + function.result.as_ref().map_or(0, |each| self.expr(each)))
    }

    fn block(&self, block: &[Stmt], bounds: &[Option<u64>]) -> Option<u64> {
        block.iter().try_fold(0, |total: u64, statement| total.checked_add(self.statement(statement, bounds)?))
    }

    /// Returns `None` if no bound is known.
    pub fn statement(&self, statement: &Stmt, bounds: &[Option<u64>]) -> Option<u64> {
        let slowest = |chooser: &Expr, blocks: &mut dyn Iterator<Item = &Vec<Stmt>>| {
            let most = blocks.map(|block| self.block(block, bounds)).collect::<Option<Vec<_>>>()?.into_iter().max()?;
            most.checked_add(self.expr(chooser) + 2 * self.branch)
        };
        match statement {
            Stmt::Assign(var, value) => Some(self.expr(value) + self.operand(var.ty)),
            Stmt::Reserve { .. } => Some(self.instruction),
            Stmt::Store { address, value, align, mask } => {
                let masking = mask.as_ref().map_or(0, |mask| self.expr(mask) + self.each_lane(mask.ty(), self.branch));
                Some(self.expr(address) + self.expr(value) + self.access(value.ty(), *align) + masking)
            }
            Stmt::DoWhile { body, condition, most_passes } => {
                let pass = self.block(body, bounds)?.checked_add(self.expr(condition) + self.branch)?;
                pass.checked_mul((*most_passes)?.max(1) as u64)
            }
            Stmt::If { condition, then, otherwise } => slowest(condition, &mut [then, otherwise].into_iter()),
            Stmt::Switch { index, cases } => slowest(index, &mut cases.iter())?.checked_add(2 * LOAD),
            Stmt::Call { callee, arguments, .. } => {
                let own = match callee {
                    Callee::Function(id) => bounds[id.0]?,
                    Callee::External(symbol) => CALL + self.allowances.get(symbol).unwrap_or(&0),
                };
                Some(own + arguments.iter().map(|argument| self.expr(argument) + LOAD).sum::<u64>())
            }
            Stmt::Assembly(assembly) => Some(self.assembly(assembly)),
            Stmt::Scope(_, body) => self.block(body, bounds),
        }
    }

    fn assembly(&self, assembly: &Assembly) -> u64 {
        let operand = |operand: &Operand| match operand {
            Operand::In(_, value) | Operand::Stack(value) => self.expr(value) + self.instruction,
            Operand::Out(_, var) | Operand::InOut(_, var) => 2 * self.operand(var.ty),
        };
        let line = |(line, passes): (&str, usize)| {
            let is_loop = line.ends_with("1b") || line.ends_with("4b") || line.starts_with("loop");
            assert!(!is_loop || !assembly.loops.is_empty(), "a loop in assembly must give its passes");
            let mnemonic = line.rsplit(": ").next().and_then(|rest| rest.split(' ').next()).unwrap_or_default();
            let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| mnemonic.starts_with(prefix));
            let cycles = match () {
                () if starts(&["v"]) => 8,
                () if starts(&["ldm", "stm", "ldrd", "strd"]) => 2 + line.matches(',').count() as u64,
                () if starts(&["b", "cb", "j"]) => self.branch,
                () if starts(&["smull", "umull", "smlal", "umlal"]) => 5,
                () if starts(&["l", "st", "mla", "mls"]) => 2,
                () => self.instruction,
            };
            cycles * passes as u64
        };
        assembly.operands.iter().map(operand).chain(assembly.executed_lines().map(line)).sum()
    }

    /// The registers that a value fills. A vector's are taken to be of 128 bits.
    fn registers(&self, ty: Type) -> u64 {
        match ty.scalar {
            Scalar::Pointer | Scalar::Bool => ty.lanes.div_ceil(4) as u64,
            _ if ty.lanes > 1 => ty.bytes().div_ceil(16) as u64,
            _ => ty.bytes().div_ceil(self.pointer_bytes) as u64,
        }
    }

    /// Reloading or spilling a variable, or making a literal.
    fn operand(&self, ty: Type) -> u64 {
        self.registers(ty) * if self.is_thumb1 { 2 } else { u64::from(ty.lanes > 1 || !self.has_many_registers) }
    }

    /// An operation that takes these cycles on a scalar, done a lane at a time.
    fn each_lane(&self, ty: Type, cycles: u64) -> u64 {
        if ty.lanes == 1 { cycles } else { ty.lanes as u64 * (cycles + 3 * LANE) }
    }

    fn access(&self, ty: Type, align: usize) -> u64 {
        match ty.lanes {
            // A core that cannot load a word from any address loads its bytes.
            1 if align < ty.lane_alignment().min(4) => (LOAD + 2) * ty.bytes() as u64,
            lanes if lanes.is_power_of_two() => LOAD * self.registers(ty),
            _ => self.each_lane(ty, LOAD),
        }
    }

    fn float(&self, [hardware, software]: [u64; 2]) -> u64 {
        if self.has_fpu { hardware } else { software }
    }

    /// The cycles of a routine that multiplies, given those on a core with a multiplier.
    fn multiplying(&self, cycles: u64) -> u64 {
        if self.multiplies { cycles } else { WITHOUT_MULTIPLIER * cycles }
    }

    fn expr(&self, expr: &Expr) -> u64 {
        let operands = expr.operands();
        let types = operands.iter().map(Expr::ty).chain([expr.ty()]);
        let widest = types.clone().max_by_key(|&ty| (self.registers(ty), ty.lanes)).expect("it has a type");
        let is_long = self.pointer_bytes == 4 && types.clone().any(|ty| ty.scalar == Scalar::I64);
        let is_float = types.clone().any(Type::is_float);
        let scalar = self.scalar(expr.kind(), is_long, is_float);
        let has_vector_form = !is_long
            && widest.lanes.is_power_of_two()
            && (self.has_float_vectors || !is_float)
            && !matches!(
                expr.kind(),
                ExprKind::Binary(BinaryOp::Div | BinaryOp::UnsignedDiv, ..) | ExprKind::Vector(_)
            );
        let own = match expr.kind() {
            ExprKind::Var(_) => self.operand(expr.ty()),
            ExprKind::Int(_) | ExprKind::Float(_) => self.operand(expr.ty()).max(1),
            ExprKind::Load { align, .. } => self.access(expr.ty(), *align),
            ExprKind::Shuffle(..) => (LANE + 1) * expr.ty().lanes as u64,
            // These name one instruction of a vector unit.
            ExprKind::Intrinsic(name, _) if widest.lanes > 1 && is_native(name) => {
                self.instruction * self.registers(widest)
            }
            ExprKind::Binary(..) | ExprKind::Compare(..) | ExprKind::Splat(_)
                if widest.lanes > 1 && has_vector_form =>
            {
                scalar.min(FLOAT_ADD[0]) * self.registers(widest)
            }
            _ if widest.lanes > 1 && has_vector_form => 2 * scalar * self.registers(widest),
            _ => self.each_lane(widest, scalar),
        };
        own + operands.iter().map(|operand| self.expr(operand)).sum::<u64>()
    }

    /// The cycles of an operation on scalars, which may have 64 bits on a 32-bit core, or be floats.
    fn scalar(&self, kind: &ExprKind, is_long: bool, is_float: bool) -> u64 {
        let (plain, words) = (self.instruction, 1 + u64::from(is_long));
        let choice = words * (self.branch + plain);
        match kind {
            ExprKind::Binary(BinaryOp::Div, ..) if is_float => {
                self.multiplying(FLOAT_DIVIDE[usize::from(!self.divides_floats)])
            }
            ExprKind::Binary(BinaryOp::Mul, ..) if is_float => self.multiplying(self.float(FLOAT_MULTIPLY)),
            ExprKind::Binary(..) if is_float => self.float(FLOAT_ADD),
            ExprKind::Binary(BinaryOp::Div | BinaryOp::UnsignedDiv, ..) if is_long => self.multiplying(LONG_DIVIDE),
            ExprKind::Binary(BinaryOp::Div | BinaryOp::UnsignedDiv, ..) => DIVIDE[usize::from(!self.divides)],
            ExprKind::Binary(BinaryOp::Mul, ..) if !self.multiplies => MULTIPLY[1] * words * words,
            ExprKind::Binary(BinaryOp::Mul, ..) if is_long => LONG_MULTIPLY[usize::from(self.is_thumb1)],
            ExprKind::Binary(BinaryOp::Mul, ..) => MULTIPLY[0].min(2 * plain),
            ExprKind::Binary(BinaryOp::Shl | BinaryOp::Shr | BinaryOp::UnsignedShr, ..) if is_long => 24,
            ExprKind::Binary(BinaryOp::Min | BinaryOp::Max, ..) | ExprKind::Select { .. } => choice,
            ExprKind::Compare(..) if is_float => self.float(FLOAT_COMPARE),
            ExprKind::Compare(..) => 2 * words * plain,
            ExprKind::Cast(CastOp::Bits | CastOp::Negate, _) => 2 * plain,
            ExprKind::Cast(..) if is_float && is_long => self.multiplying(LONG_FLOAT_CAST),
            ExprKind::Cast(..) if is_float => self.float(FLOAT_CAST),
            ExprKind::Intrinsic(name, _) if name.contains("sqrt") => FLOAT_DIVIDE[0],
            ExprKind::Intrinsic(name, _) if name.contains("ctlz") || name.contains("ctpop") => 30 * words,
            ExprKind::Intrinsic(name, _) if name.contains("reduce") || name.contains("gather") => 4 * choice,
            ExprKind::Intrinsic(..) => choice,
            ExprKind::Libjit(name, _) => self.multiplying(self.libjit(name)),
            ExprKind::Constant(_) | ExprKind::Function(_) => LOAD,
            _ => words * plain,
        }
    }

    /// A function of libjit, from the operations on floats and the other cycles of its longest path.
    fn libjit(&self, name: &str) -> u64 {
        let (float_operations, others) = match name {
            "float_from_f16" | "float_to_f16" | "float_to_bf16" => (2, 80),
            "float_round_even" | "float_round_away" | "float_floor" | "float_ceil" => (6, 60),
            "float_sqrt" => (5, 600),
            "float_remainder" => (10, 3600),
            "float_pow" => (130, 700),
            "float_sin" | "float_cos" => (40, 300 + 3 * LONG_MULTIPLY[1] + LONG_FLOAT_CAST / 4),
            _ => (55, 300),
        };
        // None has more than three divisions, and an FPU that cannot divide leaves them to libgcc.
        let divisions = if self.has_fpu && !self.divides_floats { 3 * FLOAT_DIVIDE[1] } else { 0 };
        CALL + divisions + others * self.instruction + float_operations * self.float(FLOAT_OPERATION)
    }
}

fn is_native(intrinsic: &str) -> bool {
    ["llvm.arm.", "llvm.aarch64.", "llvm.x86."].iter().any(|prefix| intrinsic.starts_with(prefix))
        && !intrinsic.contains("gather")
}
