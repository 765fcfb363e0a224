//! Every operator family, with the layers that make it or the reason that none does.

use tinsmith_graph::{Op, ValueId};

use super::Generator;
use Group::{Control, Formulas, Int8, Moves, Wide};

/// Adds a layer that reads a value, unless the layer does not suit that value or the budget.
pub(super) type Layer = fn(&mut Generator, ValueId) -> Option<ValueId>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Group {
    Int8,
    Moves,
    /// Convolutions and matrix products beyond the tuned int8 ones.
    Wide,
    Formulas,
    Control,
}

pub struct Family {
    pub name: &'static str,
    /// The reason that no random graph has this family, if none does.
    pub opted_out: Option<&'static str>,
    /// The layers that make this family, each with its group and how often it is tried.
    layers: &'static [(Group, usize, Layer)],
}

/// The table is also an exhaustive match, so a new operator does not compile until it has a row.
macro_rules! families {
    ($($pattern:pat => [$($group:ident $weight:literal $layer:ident),*] $(because $reason:literal)?;)*) => {
        pub const FAMILIES: &[Family] = &[$(Family {
            name: stringify!($pattern),
            opted_out: families!(@reason $($reason)?),
            layers: &[$(($group, $weight, Generator::$layer)),*],
        }),*];

        /// The name of an operator's family.
        pub fn family(op: &Op) -> &'static str {
            match op {
                $($pattern => stringify!($pattern),)*
            }
        }
    };
    (@reason) => { None };
    (@reason $reason:literal) => { Some($reason) };
}

families! {
    Op::Conv(_) => [Int8 12 conv, Int8 3 padded_conv, Int8 3 residual, Wide 24 wide_conv];
    Op::MatMul(_) => [
        Int8 3 matmul, Int8 3 computed_matmul, Int8 2 unrolled_steps, Wide 8 wide_matmul, Wide 2 float_product
    ];
    Op::Pool(_) => [Int8 3 pool];
    Op::Reduce(_) => [Int8 2 mean];
    Op::Add(_) => [Int8 3 add];
    Op::Lookup => [Int8 1 lookup, Int8 2 channel_function];
    Op::Quantize => [Wide 1 quantize, Formulas 1 quantize];
    Op::Dequantize => [Formulas 1 dequantize];
    Op::Softmax(_) => [Formulas 1 softmax];
    Op::Formula(_) => [
        Formulas 8 formula, Formulas 6 elementwise, Formulas 3 reduction, Formulas 2 contraction, Formulas 3 requantize, Formulas 2 function,
        Wide 6 epilogue, Wide 2 reduction
    ];
    Op::Scheduled(_) => [Formulas 4 scheduled];
    Op::Update(_) => [Formulas 3 update];
    Op::Reshape => [Moves 1 reshape];
    Op::Pad(_) => [Moves 1 pad];
    Op::Slice(_) => [Moves 2 slice];
    Op::Transpose(_) => [Moves 2 transpose];
    Op::Concat(_) => [Moves 2 concat];
    Op::ReadState(_) => [Control 3 delay];
    Op::WriteState(_) => [Control 4 remember];
    Op::Require(_) => [Control 2 require];
    Op::If { .. } => [Control 5 branch];
    Op::While { .. } => [Control 5 repeat, Control 2 scan];
    Op::Composite(_) => [] because "only importers make one, and the random models of each format have them all";
    Op::External(_) => [] because "the interpreter cannot call a user's function, so nothing says what is right";
}

/// Lists the layers of these groups, each repeated as often as it is to be tried.
pub(super) fn layers(groups: &[Group]) -> Vec<Layer> {
    let rows = FAMILIES.iter().flat_map(|family| family.layers).filter(|(group, ..)| groups.contains(group));
    rows.flat_map(|&(_, weight, layer)| vec![layer; weight]).collect()
}
