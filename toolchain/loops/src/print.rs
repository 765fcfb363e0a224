//! The text form of a module. It is for people, and nothing parses it.

use std::fmt::{self, Display, Formatter};

use crate::{
    Assembly, BinaryOp, Callee, CastOp, CompareOp, Constant, Expr, ExprKind, Function, Listing, Module, Operand,
    Scalar, Scope, Stmt, Tensor, Type, Var,
};

/// How much of a constant is shown.
const PREVIEW_BYTES: usize = 16;

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.scalar {
            Scalar::Bool => f.write_str("bool")?,
            Scalar::F32 => f.write_str("f32")?,
            Scalar::Pointer => f.write_str("ptr")?,
            Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => write!(f, "i{}", self.lane_bits())?,
        }
        if self.lanes == 1 { Ok(()) } else { write!(f, "x{}", self.lanes) }
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&self.listing().text)
    }
}

impl Module {
    pub fn listing(&self) -> Listing<'_> {
        let mut listing = Listing::default();
        listing.push(format!("module {}", self.name));
        if !self.constants.is_empty() {
            listing.push("");
        }
        for Constant { name, align, bytes } in &self.constants {
            let preview: String = bytes.iter().take(PREVIEW_BYTES).map(|byte| format!(" {byte:02x}")).collect();
            let more = if bytes.len() > PREVIEW_BYTES { " ..." } else { "" };
            listing.push(format!("const @{name}: {} bytes, align {align} ={preview}{more}", bytes.len()));
        }
        for (index, (name, function)) in self.functions.iter().enumerate() {
            let export = if self.exports.iter().any(|id| id.0 == index) { "export " } else { "" };
            listing.push("");
            let seen = vec![false; function.variables.len()];
            Printer { module: self, function, depth: 0, seen, listing: &mut listing }.function(export, name);
        }
        listing
    }
}

struct Printer<'a, 'l> {
    module: &'a Module,
    function: &'a Function,
    listing: &'l mut Listing<'a>,
    depth: usize,
    /// The variables whose type has been shown.
    seen: Vec<bool>,
}

impl<'a> Printer<'a, '_> {
    fn function(mut self, export: &str, name: &str) {
        let Function { parameter_count, variables, body, result } = self.function;
        let first = self.listing.next_line();
        let parameters = variables[..*parameter_count].iter().enumerate();
        let parameters = list(parameters.map(|(index, &(_, ty))| self.destination(Var { index, ty })));
        let returns = result.as_ref().map(|result| format!(" -> {}", result.ty())).unwrap_or_default();
        self.line(format!("{export}fn {name}({parameters}){returns} {{"));
        self.block(body);
        if let Some(result) = result {
            self.line(format!("    return {}", self.expr(result)));
        }
        self.line("}");
        self.listing.end_function(self.function, first);
    }

    fn line(&mut self, text: impl Display) {
        self.listing.push(format_args!("{:indent$}{text}", "", indent = 4 * self.depth));
    }

    fn block(&mut self, statements: &'a [Stmt]) {
        self.depth += 1;
        for statement in statements {
            let first = self.listing.next_line();
            self.statement(statement);
            self.listing.end_statement(statement, first);
        }
        self.depth -= 1;
    }

    fn statement(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Assign(var, value) => {
                let var = self.destination(*var);
                self.line(format!("{var} = {}", self.expr(value)))
            }
            Stmt::Reserve { var, ty, count } => {
                let var = self.destination(*var);
                self.line(format!("{var} = reserve {count} of {ty}"))
            }
            Stmt::Store { address, value, align, mask } => {
                let mask = mask.as_ref().map(|mask| format!(" where {}", self.expr(mask))).unwrap_or_default();
                self.line(format!("{} = {}{mask}", self.memory(value.ty(), address, *align), self.expr(value)))
            }
            Stmt::DoWhile { body, condition, .. } => {
                self.line("do {");
                self.block(body);
                self.line(format!("}} while {}", self.expr(condition)))
            }
            Stmt::If { condition, then, otherwise } => {
                self.line(format!("if {} {{", self.expr(condition)));
                self.block(then);
                if !otherwise.is_empty() {
                    self.line("} else {");
                    self.block(otherwise);
                }
                self.line("}")
            }
            Stmt::Switch { index, cases } => {
                self.line(format!("switch {} {{", self.expr(index)));
                for (at, case) in cases.iter().enumerate() {
                    self.line(format!("case {at}:"));
                    self.block(case);
                }
                self.line("}")
            }
            Stmt::Call { callee, arguments, result } => {
                let call = match callee {
                    Callee::Function(id) => self.call(&self.module.functions[id.0].0, arguments),
                    Callee::External(symbol) => self.call(format!("external.{symbol}"), arguments),
                };
                let destination = result.map(|var| self.destination(var) + " = ").unwrap_or_default();
                self.line(destination + &call)
            }
            Stmt::Assembly(assembly) => self.assembly(assembly),
            Stmt::Scope(Scope { name, comment, tensors }, body) => {
                self.line(format!("scope {name} {{  // {}", comment.escape_debug()));
                tensors.iter().for_each(|tensor| self.line(format!("    // {}", self.tensor(tensor))));
                self.block(body);
                self.line("}")
            }
        }
    }

    fn tensor(&self, Tensor { name, parameter, offset, encoding, bits, shape }: &Tensor) -> String {
        let axes: String = shape.iter().map(|size| format!("[{size}]")).collect();
        let base = self.var(Var { index: *parameter, ty: Type::POINTER });
        format!("{} {name}{axes} is at {base} + {offset}", encoding.type_name(*bits))
    }

    fn assembly(&mut self, Assembly { lines, operands, clobbers, .. }: &Assembly) {
        let operands = list(operands.iter().enumerate().map(|(at, operand)| match operand {
            Operand::In(constraint, value) => format!("${at} in({constraint}) {}", self.expr(value)),
            Operand::Out(constraint, var) => format!("${at} out({constraint}) {}", self.destination(*var)),
            Operand::InOut(constraint, var) => format!("${at} inout({constraint}) {}", self.var(*var)),
            Operand::Stack(value) => format!("${at} stack {}", self.expr(value)),
        }));
        let clobbers = if clobbers.is_empty() { String::new() } else { format!(" clobbers({})", clobbers.join(", ")) };
        self.line(format!("asm({operands}){clobbers}"));
        lines.iter().for_each(|line| self.line(format!("    | {line}")))
    }

    /// Prints a variable with its index, since names need not be distinct.
    fn var(&self, var: Var) -> String {
        format!("{}.{}", self.function.variables[var.index].0, var.index)
    }

    /// Prints a variable that is assigned to, with its type the first time.
    fn destination(&mut self, var: Var) -> String {
        let seen = std::mem::replace(&mut self.seen[var.index], true);
        if seen { self.var(var) } else { format!("{}: {}", self.var(var), var.ty) }
    }

    fn memory(&self, ty: Type, address: &Expr, align: usize) -> String {
        let align = if align == ty.lane_alignment() { String::new() } else { format!(", align {align}") };
        format!("{ty}[{}{align}]", self.expr(address))
    }

    fn call<'e>(&self, name: impl Display, arguments: impl IntoIterator<Item = &'e Expr>) -> String {
        format!("{name}({})", list(arguments.into_iter().map(|argument| self.expr(argument))))
    }

    fn expr(&self, expr: &Expr) -> String {
        let ty = expr.ty();
        match expr.kind() {
            ExprKind::Int(value) if ty == Type::I32 => value.to_string(),
            ExprKind::Int(value) if ty == Type::BOOL => (*value != 0).to_string(),
            ExprKind::Int(value) => format!("{value}_{ty}"),
            ExprKind::Float(bits) => format!("{:?}", f32::from_bits(*bits)),
            ExprKind::Var(var) => self.var(*var),
            ExprKind::Function(id) => format!("@{}", self.module.functions[id.0].0),
            ExprKind::Constant(id) => format!("@{}", self.module.constants[id.0].name),
            ExprKind::Offset(base, bytes) => self.infix(base, "+", bytes),
            ExprKind::Load { address, align } => self.memory(ty, address, *align),
            ExprKind::Binary(op @ (BinaryOp::Min | BinaryOp::Max), a, b) => self.call(binary_symbol(*op), [a, b]),
            ExprKind::Binary(op, a, b) => self.infix(a, binary_symbol(*op), b),
            ExprKind::Compare(op, a, b) => self.infix(a, compare_symbol(*op), b),
            ExprKind::Select { condition, then, otherwise } => self.call("select", [condition, then, otherwise]),
            ExprKind::Cast(op, operand) => self.call(format!("{}.{ty}", cast_name(*op)), [operand]),
            ExprKind::Splat(lane) => self.call(format!("splat.{ty}"), [lane]),
            ExprKind::Vector(lanes) => self.call("vector", lanes),
            ExprKind::Shuffle(a, _, lanes) if lanes.iter().all(|&lane| lane < a.ty().lanes) => {
                format!("{}{lanes:?}", self.operand(a))
            }
            ExprKind::Shuffle(a, b, lanes) => format!("{}{lanes:?}", self.call("join", [a, b])),
            ExprKind::Libjit(name, arguments) => self.call(format!("libjit.{name}"), arguments),
            ExprKind::Intrinsic(name, arguments) => self.call(name, arguments),
        }
    }

    fn infix(&self, left: &Expr, symbol: &str, right: &Expr) -> String {
        format!("{} {symbol} {}", self.operand(left), self.operand(right))
    }

    /// There is no precedence: an operator inside another is always in parentheses.
    fn operand(&self, expr: &Expr) -> String {
        match expr.kind() {
            ExprKind::Binary(BinaryOp::Min | BinaryOp::Max, ..) => self.expr(expr),
            ExprKind::Offset(..) | ExprKind::Binary(..) | ExprKind::Compare(..) => format!("({})", self.expr(expr)),
            _ => self.expr(expr),
        }
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn binary_symbol(op: BinaryOp) -> &'static str {
    match op {
        BinaryOp::Add => "+",
        BinaryOp::Sub => "-",
        BinaryOp::Mul => "*",
        BinaryOp::Div => "/",
        BinaryOp::UnsignedDiv => "/u",
        BinaryOp::Xor => "^",
        BinaryOp::And => "&",
        BinaryOp::Or => "|",
        BinaryOp::Shl => "<<",
        BinaryOp::Shr => ">>",
        BinaryOp::UnsignedShr => ">>u",
        BinaryOp::Min => "min",
        BinaryOp::Max => "max",
    }
}

fn compare_symbol(op: CompareOp) -> &'static str {
    match op {
        CompareOp::Eq => "==",
        CompareOp::Ne => "!=",
        CompareOp::Le => "<=",
        CompareOp::Lt => "<",
        CompareOp::UnsignedLt => "<u",
    }
}

fn cast_name(op: CastOp) -> &'static str {
    match op {
        CastOp::SignExtend => "sext",
        CastOp::ZeroExtend => "zext",
        CastOp::Truncate => "trunc",
        CastOp::SignedToFloat => "float",
        CastOp::UnsignedToFloat => "ufloat",
        CastOp::FloatToSigned => "int",
        CastOp::FloatToUnsigned => "uint",
        CastOp::Negate => "negate",
        CastOp::Bits => "bits",
    }
}
