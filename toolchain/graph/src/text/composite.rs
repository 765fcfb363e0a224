//! The attributes of the composite operators in the text form. A flag is a word that is there or not.
//!
//! ```text
//! %1: f32[4, 5] = composite.softmax(%0) axes [1] beta 1.0
//! %2: f32[2, 5] = composite.pool(%1) window [2 stride 2, 1] mean clamp [0.0, inf]
//! ```

use std::fmt::{self, Display, Formatter, from_fn};

use super::lexer::describe;
use super::parse::Parser;
use super::print::commas;
use crate::verify::Check;
use crate::{Activation, Aggregate, Axis, Cell, Composite, Fourier, Gate, Lstm, Neighbours, Recurrent, Resize};

pub(super) fn print(f: &mut Formatter, composite: &Composite) -> fmt::Result {
    match composite {
        Composite::Softmax { axes, beta } => write!(f, " axes {axes:?} beta {beta:?}"),
        Composite::LogSoftmax { axes } => write!(f, " axes {axes:?}"),
        Composite::Normalize { axes, epsilon, is_centred, is_one_pass, has_gain, has_bias } => {
            let flags =
                flags([("centred", *is_centred), ("one_pass", *is_one_pass), ("gain", *has_gain), ("bias", *has_bias)]);
            write!(f, " axes {axes:?} epsilon {epsilon:?}{flags}")
        }
        Composite::LpNormalize { axis, order, least_norm } => {
            write!(f, " axis {axis} order {order} least {least_norm:?}")
        }
        Composite::LocalResponse { window, alpha, beta, bias } => {
            write!(f, " window [{}] alpha {alpha:?} beta {beta:?} bias {bias:?}", commas(window))
        }
        Composite::Reduce { axes, aggregate } => write!(f, " axes {axes:?} {aggregate}"),
        Composite::Pool { window, aggregate, bounds } => {
            write!(f, " window [{}] {aggregate} clamp {bounds:?}", commas(window))
        }
        Composite::Resize(Resize::Nearest(axes)) => {
            write!(f, " nearest [{}]", commas(axes.iter().map(|(axis, sources)| format!("axis {axis} {sources:?}"))))
        }
        Composite::Resize(Resize::Repeat(times)) => write!(f, " repeat {times:?}"),
        Composite::Resize(Resize::Bilinear([rows, columns])) => {
            write!(f, " bilinear rows [{}] columns [{}]", commas(rows), commas(columns))
        }
        Composite::Resize(Resize::Filter { axis, firsts, weights }) => {
            write!(f, " filter axis {axis} firsts {firsts:?} weights {weights:?}")
        }
        Composite::Attention { scale, fill } => write!(f, " scale {scale:?}{}", optional("fill", *fill)),
        Composite::Fourier(Fourier::Forward) => f.write_str(" forward"),
        Composite::Fourier(Fourier::Inverse) => f.write_str(" inverse"),
        Composite::Fourier(Fourier::Real) => f.write_str(" real"),
        Composite::Fourier(Fourier::InverseReal { len }) => write!(f, " inverse_real {len}"),
        Composite::FilterBank { starts } => write!(f, " starts {starts:?}"),
        Composite::Recurrent(layer) => {
            let Recurrent { cell, activations, clip, time_axis, is_reversed, has_lengths, projects_ahead } = layer;
            let flags = flags([("reversed", *is_reversed), ("lengths", *has_lengths), ("ahead", *projects_ahead)]);
            let (activations, clip) = (commas(activations), optional("clip", *clip));
            write!(f, " {cell} activations [{activations}]{clip} time_axis {time_axis}{flags}")
        }
    }
}

fn flags<const N: usize>(flags: [(&str, bool); N]) -> impl Display {
    from_fn(move |f| flags.iter().filter(|(_, is_set)| *is_set).try_for_each(|(name, _)| write!(f, " {name}")))
}

fn optional(name: &str, number: Option<f32>) -> impl Display {
    from_fn(move |f| number.iter().try_for_each(|number| write!(f, " {name} {number:?}")))
}

impl Display for Aggregate {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Sum { divisor } => write!(f, "sum over {divisor:?}"),
            Self::Mean => f.write_str("mean"),
            Self::Max => f.write_str("max"),
            Self::Maximum => f.write_str("maximum"),
        }
    }
}

impl Display for Neighbours {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}:{}:{:?}", self.low, self.high, self.share)
    }
}

impl Display for Cell {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match *self {
            Self::Rnn => f.write_str("rnn"),
            Self::Gru { resets_last } => write!(f, "gru{}", flags([("resets_last", resets_last)])),
            Self::Lstm(Lstm { gates, couples_gates, has_peepholes, cell_clip }) => {
                let flags = flags([("coupled", couples_gates), ("peepholes", has_peepholes)]);
                write!(f, "lstm gates [{}]{flags}{}", commas(gates), optional("cell_clip", cell_clip))
            }
        }
    }
}

impl Display for Gate {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Input => "input",
            Self::Output => "output",
            Self::Forget => "forget",
            Self::Candidate => "candidate",
        })
    }
}

impl Display for Activation {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Sigmoid => f.write_str("sigmoid"),
            Self::Tanh => f.write_str("tanh"),
            Self::Relu => f.write_str("relu"),
            Self::Softplus => f.write_str("softplus"),
            Self::Softsign => f.write_str("softsign"),
            Self::Elu { alpha } => write!(f, "elu {alpha:?}"),
            Self::LeakyRelu { slope } => write!(f, "leaky_relu {slope:?}"),
            Self::ThresholdedRelu { threshold } => write!(f, "thresholded_relu {threshold:?}"),
            Self::Affine { slope, offset } => write!(f, "affine {slope:?} {offset:?}"),
            Self::ScaledTanh { gain, slope } => write!(f, "scaled_tanh {gain:?} {slope:?}"),
            Self::HardSigmoid { slope, offset } => write!(f, "hard_sigmoid {slope:?} {offset:?}"),
        }
    }
}

impl Parser<'_> {
    /// Parses the attributes of `composite.NAME`, given `NAME`.
    pub(super) fn composite(&mut self, name: &str) -> Check<Composite> {
        Ok(match name {
            "softmax" => {
                Composite::Softmax { axes: self.field("axes", Self::numbers)?, beta: self.field("beta", Self::number)? }
            }
            "log_softmax" => Composite::LogSoftmax { axes: self.field("axes", Self::numbers)? },
            "normalize" => Composite::Normalize {
                axes: self.field("axes", Self::numbers)?,
                epsilon: self.field("epsilon", Self::number)?,
                is_centred: self.lexer.eat("centred"),
                is_one_pass: self.lexer.eat("one_pass"),
                has_gain: self.lexer.eat("gain"),
                has_bias: self.lexer.eat("bias"),
            },
            "lp_normalize" => Composite::LpNormalize {
                axis: self.field("axis", Self::number)?,
                order: self.field("order", Self::number)?,
                least_norm: self.field("least", Self::number)?,
            },
            "local_response" => Composite::LocalResponse {
                window: self.field("window", Self::axes)?,
                alpha: self.field("alpha", Self::number)?,
                beta: self.field("beta", Self::number)?,
                bias: self.field("bias", Self::number)?,
            },
            "reduce" => Composite::Reduce { axes: self.field("axes", Self::numbers)?, aggregate: self.aggregate()? },
            "pool" => Composite::Pool {
                window: self.field("window", Self::axes)?,
                aggregate: self.aggregate()?,
                bounds: self.field("clamp", |parser| parser.pair(Self::number))?.into(),
            },
            "resize" => Composite::Resize(self.resize()?),
            "attention" => {
                Composite::Attention { scale: self.field("scale", Self::number)?, fill: self.optional("fill")? }
            }
            "fourier" => Composite::Fourier(self.fourier()?),
            "filter_bank" => Composite::FilterBank { starts: self.field("starts", Self::numbers)? },
            "recurrent" => Composite::Recurrent(Recurrent {
                cell: self.cell()?,
                activations: self.field("activations", |parser| parser.enclosed("[", "]", Self::activation))?,
                clip: self.optional("clip")?,
                time_axis: self.field("time_axis", Self::number)?,
                is_reversed: self.lexer.eat("reversed"),
                has_lengths: self.lexer.eat("lengths"),
                projects_ahead: self.lexer.eat("ahead"),
            }),
            _ => return Err(format!("{} is not a composite operator", describe(name))),
        })
    }

    fn optional(&mut self, name: &str) -> Check<Option<f32>> {
        self.lexer.eat(name).then(|| self.number()).transpose()
    }

    fn axes(&mut self) -> Check<Vec<Axis>> {
        self.enclosed("[", "]", Self::axis)
    }

    fn aggregate(&mut self) -> Check<Aggregate> {
        Ok(match self.lexer.take() {
            "sum" => Aggregate::Sum { divisor: self.field("over", Self::number)? },
            "mean" => Aggregate::Mean,
            "max" => Aggregate::Max,
            "maximum" => Aggregate::Maximum,
            other => return Err(format!("{} is not an aggregate", describe(other))),
        })
    }

    fn resize(&mut self) -> Check<Resize> {
        let sources = |parser: &mut Self| Ok((parser.field("axis", Self::number)?, parser.numbers()?));
        let neighbours = |parser: &mut Self| {
            parser.enclosed("[", "]", |parser| {
                let (low, high) = (parser.number()?, parser.field(":", Self::number)?);
                Ok(Neighbours { low, high, share: parser.field(":", Self::number)? })
            })
        };
        Ok(match self.lexer.take() {
            "nearest" => Resize::Nearest(self.enclosed("[", "]", sources)?),
            "repeat" => Resize::Repeat(self.numbers()?),
            "bilinear" => Resize::Bilinear([self.field("rows", neighbours)?, self.field("columns", neighbours)?]),
            "filter" => Resize::Filter {
                axis: self.field("axis", Self::number)?,
                firsts: self.field("firsts", Self::numbers)?,
                weights: self.field("weights", Self::numbers)?,
            },
            other => return Err(format!("{} is not a way to resize", describe(other))),
        })
    }

    fn fourier(&mut self) -> Check<Fourier> {
        Ok(match self.lexer.take() {
            "forward" => Fourier::Forward,
            "inverse" => Fourier::Inverse,
            "real" => Fourier::Real,
            "inverse_real" => Fourier::InverseReal { len: self.number()? },
            other => return Err(format!("{} is not a Fourier transform", describe(other))),
        })
    }

    fn cell(&mut self) -> Check<Cell> {
        let gate = |parser: &mut Self| parser.one_of("a gate", Gate::USUAL_ORDER, Gate::to_string);
        Ok(match self.lexer.take() {
            "rnn" => Cell::Rnn,
            "gru" => Cell::Gru { resets_last: self.lexer.eat("resets_last") },
            "lstm" => Cell::Lstm(Lstm {
                gates: self
                    .field("gates", |parser| parser.enclosed("[", "]", gate))?
                    .try_into()
                    .map_err(|_| "an LSTM has four gates")?,
                couples_gates: self.lexer.eat("coupled"),
                has_peepholes: self.lexer.eat("peepholes"),
                cell_clip: self.optional("cell_clip")?,
            }),
            other => return Err(format!("{} is not a recurrent cell", describe(other))),
        })
    }

    fn activation(&mut self) -> Check<Activation> {
        Ok(match self.lexer.take() {
            "sigmoid" => Activation::Sigmoid,
            "tanh" => Activation::Tanh,
            "relu" => Activation::Relu,
            "softplus" => Activation::Softplus,
            "softsign" => Activation::Softsign,
            "elu" => Activation::Elu { alpha: self.number()? },
            "leaky_relu" => Activation::LeakyRelu { slope: self.number()? },
            "thresholded_relu" => Activation::ThresholdedRelu { threshold: self.number()? },
            "affine" => Activation::Affine { slope: self.number()?, offset: self.number()? },
            "scaled_tanh" => Activation::ScaledTanh { gain: self.number()?, slope: self.number()? },
            "hard_sigmoid" => Activation::HardSigmoid { slope: self.number()?, offset: self.number()? },
            other => return Err(format!("{} is not an activation", describe(other))),
        })
    }
}
