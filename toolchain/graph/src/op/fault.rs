//! The ways in which a run can fail.

/// Why a run gave no valid outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Fault {
    #[error("an index is outside its axis")]
    IndexOutOfRange,
    #[error("an integer is divided by zero")]
    DivisionByZero,
    #[error("a value is outside those that its operator takes")]
    InvalidValue,
    #[error("a function of the program's own reported a failure")]
    ExternalFailed,
    #[error("a streaming model needs more inputs before its next output")]
    NotReady,
}

impl Fault {
    pub const ALL: [Self; 5] =
        [Self::IndexOutOfRange, Self::DivisionByZero, Self::InvalidValue, Self::ExternalFailed, Self::NotReady];

    /// The status that `run` returns. Firmware depends on these numbers.
    pub fn status(self) -> i32 {
        match self {
            Self::IndexOutOfRange => 1,
            Self::DivisionByZero => 2,
            Self::InvalidValue => 3,
            Self::ExternalFailed => 4,
            Self::NotReady => 5,
        }
    }

    pub fn of_status(status: i32) -> Option<Self> {
        Self::ALL.into_iter().find(|fault| fault.status() == status)
    }

    /// The fault's name in the text form and in the header.
    pub fn name(self) -> &'static str {
        match self {
            Self::IndexOutOfRange => "index_out_of_range",
            Self::DivisionByZero => "division_by_zero",
            Self::InvalidValue => "invalid_value",
            Self::ExternalFailed => "external_failed",
            Self::NotReady => "not_ready",
        }
    }
}
