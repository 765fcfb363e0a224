//! The parts of the crate that call the library. What a run takes depends on how the bundle was built.

use tinsmith_target::{BUSY, Entry};

use super::{checked_weights, rust_type};
use crate::{Bundle, ExternalWeights, Memory};

pub struct Running {
    /// What goes at the top of the crate.
    pub items: String,
    /// The methods of `Arena`.
    pub methods: String,
    /// The type `State`, if there is a state.
    pub state: String,
}

/// Something that a run takes besides the arena.
#[derive(Default)]
struct Argument {
    /// Its parameter, after a comma. A reference has the lifetime `'run`.
    parameter: &'static str,
    /// The statements that come before the run.
    preparation: &'static str,
    /// Its field of the `Memory`, if that is not null.
    address: Option<&'static str>,
    /// The items that it needs.
    items: String,
}

impl Running {
    pub fn new(bundle: &Bundle) -> Self {
        let arguments = [state_argument(bundle), fast(bundle), weights(bundle), readers(bundle)];
        let parameters: String = arguments.iter().map(|each| each.parameter).collect();
        let preparation: String = arguments.iter().map(|each| each.preparation).collect();
        let [state, fast, weights, user] =
            arguments.each_ref().map(|each| each.address.unwrap_or("core::ptr::null_mut()"));
        let memory = format!(
            "{preparation}
        let memory = Memory {{ arena: self.0.as_mut_ptr().cast(), state: {state}, fast: {fast}, weights: {weights}, user: {user} }};"
        );
        let qualifier = if bundle.weights.is_some() { UNSAFE_FOR_WEIGHTS } else { "pub" };
        let mut methods = format!(
            "    /// Computes the outputs. It may overwrite the inputs, so fill them all before each run.
    #[allow(clippy::needless_lifetimes)]
    {qualifier} fn run<'a: 'run, 'run>(&'a mut self{parameters}) -> Result<Outputs<'a>, Error> {{{memory}
        // SAFETY: the library touches only this memory, which has the sizes and alignment that it was compiled for.
        match unsafe {{ run_in(&memory) }} {{
            0 => Ok(Outputs(self)),
            status => Err(Error(status)),
        }}
    }}
"
        );
        let mut items = format!("{MEMORY}\n{}\n", declaration(bundle, Entry::RunIn, "memory: *const Memory"));
        items.extend(arguments.map(|each| each.items));
        if let Some(max_step) = bundle.max_step {
            items += &steps(bundle, max_step);
            methods += &format!(
                "
    /// Begins a run that [`Run::step`] then does a part at a time. Fill the inputs first.
    {qualifier} fn start<'a: 'run, 'run>(&'a mut self{parameters}) -> Result<Run<'a, 'run>, Error> {{{memory}
        state.1 = true;
        Ok(Run {{ memory, is_busy: &mut state.1, status: BUSY, arena: core::marker::PhantomData }})
    }}
"
            );
        }
        if bundle.weights.is_some() {
            items += &checked_weights::items(bundle);
            methods += &checked_weights::method("run", &parameters, "Outputs<'a>");
            methods.extend(bundle.max_step.map(|_| checked_weights::method("start", &parameters, "Run<'a, 'run>")));
        }
        Self { items, methods, state: if bundle.memory.state_size == 0 { String::new() } else { state_type(bundle) } }
    }
}

const MEMORY: &str = "/// The library's `struct tinsmith_memory`.
#[repr(C)]
struct Memory {
    arena: *mut c_void,
    state: *mut c_void,
    fast: *mut c_void,
    weights: *const u8,
    user: *mut c_void,
}
";

const UNSAFE_FOR_WEIGHTS: &str = "///
    /// # Safety
    /// `weights` must be a file that Tinsmith wrote, or the start of one. A damaged one is not detected, so prefer the
    /// method that takes [`Weights`].
    pub unsafe";

fn declaration(bundle: &Bundle, entry: Entry, parameters: &str) -> String {
    let (name, result) = (entry.name(), if entry.returns_status() { " -> c_int" } else { "" });
    let symbol = bundle.pairing().alias(name);
    format!(
        r#"extern "C" {{
    #[link_name = "{symbol}"]
    fn {name}({parameters}){result};
}}"#
    )
}

fn state_argument(bundle: &Bundle) -> Argument {
    if bundle.memory.state_size == 0 {
        return Argument::default();
    }
    let abandon = "
        // An unfinished run has left addresses in the state that may no longer be valid.
        if state.1 {
            state.reset();
        }";
    Argument {
        parameter: ", state: &'run mut State",
        preparation: if bundle.max_step.is_some() { abandon } else { "" },
        address: Some("state.0.as_mut_ptr().cast()"),
        items: String::new(),
    }
}

fn state_type(bundle: &Bundle) -> String {
    let Memory { arena_align, state_size, .. } = bundle.memory;
    let reset = declaration(bundle, Entry::Reset, "state: *mut c_void");
    // With steps, a second field says whether a run is under way.
    let [field, initial, clear] =
        if bundle.max_step.is_some() { [", bool", ", false", "\n        self.1 = false;"] } else { [""; 3] };
    format!(
        r#"
{reset}

/// What the model keeps from one run to the next. Each stream needs its own.
#[derive(Clone)]
#[repr(C, align({arena_align}))]
pub struct State([u8; {state_size}]{field});

impl State {{
    /// The state at the start of a stream.
    pub fn new() -> Self {{
        let mut state = Self([0; {state_size}]{initial});
        state.reset();
        state
    }}

    /// Goes back to the start of a stream.
    pub fn reset(&mut self) {{{clear}
        // SAFETY: the state has the size and alignment that the library was compiled for.
        unsafe {{ reset(self.0.as_mut_ptr().cast()) }}
    }}
}}

impl Default for State {{
    fn default() -> Self {{
        Self::new()
    }}
}}
"#
    )
}

fn fast(bundle: &Bundle) -> Argument {
    let (size, align) = (bundle.memory.fast_size(), bundle.memory.arena_align);
    if size == 0 {
        return Argument::default();
    }
    let items = format!(
        "
/// The second area, for what is accessed most. Put it in the fastest RAM. It holds nothing between runs.
#[repr(C, align({align}))]
pub struct Fast([u8; {size}]);

impl Fast {{
    /// All zeros, so a static one takes no flash.
    pub const fn new() -> Self {{
        Self([0; {size}])
    }}
}}

impl Default for Fast {{
    fn default() -> Self {{
        Self::new()
    }}
}}
"
    );
    Argument {
        parameter: ", fast: &'run mut Fast",
        preparation: "",
        address: Some("fast.0.as_mut_ptr().cast()"),
        items,
    }
}

fn weights(bundle: &Bundle) -> Argument {
    let Some(ExternalWeights { file, refusal }) = &bundle.weights else { return Argument::default() };
    let (name, size) = (bundle.weights_name(), file.len());
    Argument {
        parameter: ", weights: &'run [u8]",
        preparation: "\n        let weights = weights.get(..WEIGHTS_SIZE).ok_or(WRONG_WEIGHTS)?;",
        address: Some("weights.as_ptr()"),
        items: format!(
            "
/// The size of `{name}`, whose bytes [`Arena::run`] takes. They must be aligned to [`ARENA_ALIGN`].
pub const WEIGHTS_SIZE: usize = {size};
/// The error of a run whose weights are misaligned, cut short, or from another build.
pub const WRONG_WEIGHTS: Error = Error({refusal});
"
        ),
    }
}

/// The trait `Feed`, and the functions through which the library calls it.
fn readers(bundle: &Bundle) -> Argument {
    let (mut methods, mut functions) = (String::new(), String::new());
    for (index, port, symbol) in bundle.fed_inputs() {
        let element = rust_type(port.ty.element);
        methods += &format!(
            "
    /// Fills `rows` with whole rows of input {index}, from row `first` on. Returning `false` ends the run.
    fn read_input{index}(&mut self, first: usize, rows: &mut [{element}]) -> bool;
"
        );
        functions += &format!(
            r#"
#[no_mangle]
#[allow(non_snake_case)]
unsafe extern "C" fn {symbol}(user: *mut c_void, rows: *mut {element}, first: i32, count: i32) -> c_int {{
    // SAFETY: `user` is the run's own feed, and the rows are aligned and inside memory that the run has borrowed.
    let (feed, rows) = unsafe {{
        (&mut *user.cast::<Reader<'_>>(), core::slice::from_raw_parts_mut(rows, count as usize * INPUT{index}_ROW_ELEMENTS))
    }};
    c_int::from(!feed.0.read_input{index}(first as usize, rows))
}}
"#
        );
    }
    if methods.is_empty() {
        return Argument::default();
    }
    let items = format!(
        "
/// Gives the rows of the inputs that are not in the arena. A run asks for them in rising order, and for none twice.
pub trait Feed {{{methods}}}

/// A [`Feed`], as a run takes it.
pub struct Reader<'a>(pub &'a mut dyn Feed);
{functions}"
    );
    let address = Some("core::ptr::from_mut(reader).cast()");
    Argument { parameter: ", reader: &'run mut Reader<'_>", preparation: "", address, items }
}

fn steps(bundle: &Bundle, max_step: u64) -> String {
    let step = declaration(bundle, Entry::Step, "memory: *const Memory");
    format!(
        r#"
{step}

/// The most cycles that [`Run::step`] takes.
pub const MAX_STEP: u64 = {max_step};
const BUSY: c_int = {BUSY};

/// A run that is under way. If it is dropped before its end, the next run resets the state.
pub struct Run<'a, 'run> {{
    memory: Memory,
    is_busy: &'run mut bool,
    status: c_int,
    arena: core::marker::PhantomData<&'a mut Arena>,
}}

impl<'a> Run<'a, '_> {{
    /// Does the next part of the run, if there is one. Returns whether more remain.
    pub fn step(&mut self) -> bool {{
        if self.status == BUSY {{
            // SAFETY: this value has borrowed all of the memory since the run began.
            self.status = unsafe {{ step(&self.memory) }};
            *self.is_busy = self.status == BUSY;
        }}
        self.status == BUSY
    }}

    /// Does any steps that remain, and gives the outputs.
    pub fn finish(mut self) -> Result<Outputs<'a>, Error> {{
        while self.step() {{}}
        match self.status {{
            // SAFETY: the arena is borrowed for this long.
            0 => Ok(Outputs(unsafe {{ &*self.memory.arena.cast() }})),
            status => Err(Error(status)),
        }}
    }}
}}
"#
    )
}
