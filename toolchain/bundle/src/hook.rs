//! Checks the names of hooks: functions that a model calls and the program defines. The names come from the model, and
//! are used unchanged.

use crate::{Name, runtime};

/// Names reserved in C, besides C99's plain keywords, which the graph's verifier already refuses.
const C_WORDS: &str = "_Alignas _Alignof _Atomic _Bool _Complex _Generic _Imaginary _Noreturn _Pragma _Static_assert \
    _Thread_local NULL __cplusplus asm main typeof";

/// The C++ keywords that are valid identifiers in C99. Later C standards reserve a few of them too.
const CPP_KEYWORDS: &str = "alignas alignof and and_eq bitand bitor catch char8_t char16_t char32_t class co_await \
    co_return co_yield compl concept const_cast consteval constexpr constinit decltype delete dynamic_cast explicit \
    export friend mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public \
    reinterpret_cast requires static_assert static_cast template this thread_local throw try typeid typename using \
    virtual wchar_t xor xor_eq";

#[derive(Debug, thiserror::Error)]
pub enum HookError {
    #[error("`{0}` starts with the library's name, which is kept for its own symbols")]
    Prefixed(String),
    #[error("`{0}` cannot name a function of yours, since it means something else in the header")]
    Reserved(String),
    #[error("`{0}` cannot name a function of yours, since compiled code calls a routine of that name")]
    Routine(String),
}

/// Refuses a C identifier that the header could not declare, or that a linker would bind to something else.
pub fn check_hook(library: &Name, symbol: &str) -> Result<(), HookError> {
    let error = if symbol.to_ascii_lowercase().starts_with(&format!("{library}_").to_ascii_lowercase()) {
        HookError::Prefixed
    } else if is_among(C_WORDS, symbol) || is_in_stdint(symbol) || is_in_header(symbol) {
        HookError::Reserved
    } else if runtime::is_routine(symbol) {
        HookError::Routine
    } else {
        return Ok(());
    };
    Err(error(symbol.to_owned()))
}

pub(crate) fn is_cpp_keyword(symbol: &str) -> bool {
    is_among(CPP_KEYWORDS, symbol)
}

fn is_among(words: &str, symbol: &str) -> bool {
    words.split_whitespace().any(|word| word == symbol)
}

/// The macros that every bundle's header shares.
fn is_in_header(symbol: &str) -> bool {
    ["TINSMITH_DESCRIPTOR_FORMAT", "TINSMITH_MEMORY_FORMAT"].contains(&symbol) || symbol.starts_with("TINSMITH_TYPE_")
}

/// The types of `<stdint.h>`, and its macros.
fn is_in_stdint(symbol: &str) -> bool {
    let sized = ["int", "int_least", "int_fast"].map(|kind| [8, 16, 32, 64].map(|bits| format!("{kind}{bits}")));
    let signed = sized.into_iter().flatten().chain(["intptr", "intmax"].map(str::to_owned));
    let others = ["ptrdiff", "sig_atomic", "size", "wchar", "wint"].map(str::to_owned);
    signed.flat_map(|stem| [format!("u{stem}"), stem]).chain(others).any(|stem| {
        let macro_suffix = symbol.strip_prefix(&stem.to_ascii_uppercase());
        symbol == format!("{stem}_t") || matches!(macro_suffix, Some("_MAX" | "_MIN" | "_C" | "_WIDTH"))
    })
}
