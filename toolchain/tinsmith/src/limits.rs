//! Finds the fastest plan within the limits on RAM and flash.
//!
//! The stack and the code's size are known only after compiling, so this is a search over whole builds.

use std::fmt;

use crate::{Bundle, Error, Optimize, Options};

/// A request to the lowering. If no arena fits in `arena_limit`, the lowering gives its smallest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Plan {
    pub optimize: Optimize,
    pub arena_limit: Option<usize>,
    pub form: Form,
    /// How many of [`BLEND_STEPS`] parts of the layers get small code.
    compact_steps: u8,
}

/// Which of a model's equivalent graphs to lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Form {
    pub products: Products,
    /// Under a hop, only this many of the first nodes may reuse their rows.
    pub reusing_nodes: usize,
}

/// How to multiply by weights that are computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Products {
    /// The weights are packed at run time, for the tuned tiles.
    Packed,
    /// A formula reads them where they lie, which is several times slower.
    Formulas,
}

/// With no limit to meet, a slower form must save this fraction of the RAM or the flash to be worth its time.
const LEAST_SAVING: f64 = 0.1;

const BLEND_STEPS: u8 = 15;

impl Plan {
    fn new(optimize: Optimize, arena_limit: Option<usize>, form: Form) -> Self {
        let compact_steps = if optimize == Optimize::Flash { BLEND_STEPS } else { 0 };
        Self { optimize, arena_limit, form, compact_steps }
    }

    pub fn compact_share(self) -> f64 {
        f64::from(self.compact_steps) / f64::from(BLEND_STEPS)
    }
}

/// What a build takes, in bytes.
#[derive(Clone, Debug)]
pub(crate) struct Usage {
    /// The fast area is included.
    arena: usize,
    state: usize,
    stack: usize,
    flash: usize,
    peak_layer: String,
}

impl Usage {
    pub fn of(bundle: &Bundle) -> Self {
        let memory = &bundle.contents.memory;
        Self {
            arena: memory.arena_size + memory.fast_size(),
            state: memory.state_size,
            stack: memory.stack_size,
            flash: bundle.flash_size(),
            peak_layer: memory.peak_layer.clone(),
        }
    }

    fn ram(&self) -> usize {
        self.arena + self.state + self.stack
    }
}

#[derive(Clone, Copy, Debug)]
struct Limits {
    ram: usize,
    flash: usize,
}

impl Limits {
    fn admit(&self, usage: &Usage) -> bool {
        usage.ram() <= self.ram && usage.flash <= self.flash
    }
}

/// No plan fits. Limits raised to the figures of `nearest` would admit a build.
#[derive(Debug)]
pub(crate) struct Shortfall {
    limits: Limits,
    nearest: Usage,
    /// Whether a plan over the flash limit takes less RAM.
    flash_costs_ram: bool,
}

/// Gives the build that best meets the options. `forms` gives the model's forms, the fastest first.
pub(crate) fn fit<Build>(
    options: &Options,
    forms: impl IntoIterator<Item = Form>,
    mut build: impl FnMut(Plan) -> Result<Build, Error>,
    measure: impl Fn(&Build) -> Usage,
) -> Result<Result<Build, Shortfall>, Error> {
    let limits =
        Limits { ram: options.ram_limit.unwrap_or(usize::MAX), flash: options.flash_limit.unwrap_or(usize::MAX) };
    // An error quotes only plans that are tried whatever the limit, so that its figures are sure to build.
    let mut quotable = Vec::new();
    let bytes = |built: &Build| {
        let usage = measure(built);
        (if options.optimize == Optimize::Ram { usage.ram() } else { usage.flash }) as f64
    };
    let mut best = None;
    for form in forms {
        let built = first_that_fits(options, limits, form, &mut build, &measure, &mut quotable)?;
        let is_worthwhile =
            |built: &Build| best.as_ref().is_none_or(|best| bytes(built) <= (1.0 - LEAST_SAVING) * bytes(best));
        best = built.filter(is_worthwhile).or(best);
        if best.is_some() && options.optimize == Optimize::Speed {
            break;
        }
    }
    if let Some(built) = best {
        return Ok(Ok(built));
    }

    // The nearest plan has the least RAM within the flash limit. Failing that it has the least flash, and is within
    // the RAM limit if any is.
    let distance = |usage: &Usage| match usage.flash <= limits.flash {
        true => (0, usage.ram()),
        false => (1 + u8::from(usage.ram() > limits.ram), usage.flash),
    };
    let least_ram = quotable.iter().map(Usage::ram).min();
    let nearest = quotable.into_iter().min_by_key(distance).expect("at least one plan was built");
    Ok(Err(Shortfall { limits, flash_costs_ram: least_ram < Some(nearest.ram()), nearest }))
}

/// Builds plans from the fastest to the slowest, and gives the first that fits. Adds to the figures that an error may
/// quote.
fn first_that_fits<Build>(
    options: &Options,
    limits: Limits,
    form: Form,
    mut build: impl FnMut(Plan) -> Result<Build, Error>,
    measure: impl Fn(&Build) -> Usage,
    quotable: &mut Vec<Usage>,
) -> Result<Option<Build>, Error> {
    let mut goals = vec![options.optimize];
    goals.extend(options.ram_limit.and(Some(Optimize::Ram)).filter(|&goal| goal != options.optimize));
    goals.extend(Some(Optimize::Flash).filter(|&goal| goal != options.optimize));

    for &optimize in &goals {
        let mut arena_limit = None;
        loop {
            let built = build(Plan::new(optimize, arena_limit, form))?;
            let usage = measure(&built);
            if limits.admit(&usage) {
                let blends = optimize == Optimize::Flash && options.optimize != Optimize::Flash;
                let fits = |built: &Build| limits.admit(&measure(built));
                let faster =
                    if blends { blend(Plan::new(options.optimize, arena_limit, form), build, fits)? } else { None };
                return Ok(Some(faster.unwrap_or(built)));
            }
            let room = limits.ram.saturating_sub(usage.state + usage.stack);
            // A smaller arena can take other kernels with deeper frames, which leaves less room again.
            let retry = usage.ram() > limits.ram && arena_limit.is_none_or(|limit| room < limit);
            if arena_limit.is_none() {
                quotable.push(usage);
            }
            if !retry {
                break;
            }
            arena_limit = Some(room);
        }
    }
    for &optimize in goals.iter().filter(|_| options.ram_limit.is_some()) {
        let built = build(Plan::new(optimize, Some(0), form))?;
        let usage = measure(&built);
        if limits.admit(&usage) {
            return Ok(Some(built));
        }
        quotable.push(usage);
    }
    Ok(None)
}

/// Bisects for the fewest compact layers with which a fast plan fits.
fn blend<Build>(
    fast: Plan,
    mut build: impl FnMut(Plan) -> Result<Build, Error>,
    fits: impl Fn(&Build) -> bool,
) -> Result<Option<Build>, Error> {
    let (mut too_few, mut enough, mut best) = (0_u8, BLEND_STEPS + 1, None);
    while too_few + 1 < enough {
        let compact_steps = too_few.midpoint(enough);
        let built = build(Plan { compact_steps, ..fast })?;
        if fits(&built) { (enough, best) = (compact_steps, Some(built)) } else { too_few = compact_steps }
    }
    Ok(best)
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { limits, flash_costs_ram, nearest: nearest @ Usage { arena, state, stack, flash, peak_layer } } =
            self;
        let (ram, over_flash) = (nearest.ram(), *flash > limits.flash);
        let mut needs = Vec::new();
        if over_flash {
            needs.push(format!("{flash} bytes of flash, but the limit is {}", limits.flash));
        }
        if ram > limits.ram {
            needs.push(format!(
                "{ram} bytes of RAM (arena {arena}, state {state}, stack {stack}), but the limit is {}; \
                 the peak is at {peak_layer}",
                limits.ram
            ));
        }
        let other_limit = match over_flash {
            true if ram <= limits.ram && limits.ram != usize::MAX => "within the RAM limit, ",
            false if *flash_costs_ram => "within the flash limit, ",
            _ => "",
        };
        write!(f, "{other_limit}the model needs at least {}", needs.join(", and with that "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn form(products: Products) -> Form {
        Form { products, reusing_nodes: 0 }
    }

    /// Plans from the fastest to the smallest, as arena, stack and flash.
    fn plans(optimize: Optimize) -> &'static [[usize; 3]] {
        match optimize {
            Optimize::Speed => &[[1000, 50, 900], [800, 150, 950], [700, 20, 960], [500, 300, 990]],
            Optimize::Ram => &[[500, 250, 990]],
            Optimize::Flash => &[[1000, 40, 600], [850, 40, 650]],
        }
    }

    fn search(
        optimize: Optimize,
        ram_limit: Option<usize>,
        flash_limit: Option<usize>,
    ) -> Result<[usize; 3], Shortfall> {
        let build = |plan: Plan| {
            let plans = plans(plan.optimize);
            let within = plans.iter().find(|[arena, ..]| plan.arena_limit.is_none_or(|limit| *arena <= limit));
            Ok(*within.or(plans.last()).unwrap())
        };
        let measure =
            |&[arena, stack, flash]: &[usize; 3]| Usage { arena, state: 10, stack, flash, peak_layer: "node 3".into() };
        fit(
            &Options { optimize, ram_limit, flash_limit, ..Options::default() },
            [form(Products::Packed)],
            build,
            measure,
        )
        .unwrap()
    }

    #[test]
    fn a_limit_that_is_met_changes_nothing() {
        assert_eq!(search(Optimize::Speed, Some(1060), Some(900)).unwrap(), [1000, 50, 900]);
        assert_eq!(search(Optimize::Ram, Some(5000), None).unwrap(), [500, 250, 990]);
    }

    #[test]
    fn the_arena_shrinks_until_the_stack_fits_too() {
        assert_eq!(search(Optimize::Speed, Some(1059), None).unwrap(), [800, 150, 950]);
        assert_eq!(search(Optimize::Speed, Some(900), None).unwrap(), [700, 20, 960]);
    }

    #[test]
    fn too_much_flash_takes_the_compact_code() {
        assert_eq!(search(Optimize::Speed, None, Some(899)).unwrap(), [1000, 40, 600]);
        assert_eq!(search(Optimize::Speed, Some(1000), Some(899)).unwrap(), [850, 40, 650]);
    }

    #[test]
    fn no_more_layers_are_compact_than_must_be() {
        let flash = |steps: u8| 900 - 20 * usize::from(steps);
        let measure =
            |&steps: &u8| Usage { arena: 0, state: 0, stack: 0, flash: flash(steps), peak_layer: String::new() };
        for steps in 0..=BLEND_STEPS {
            let options = Options { flash_limit: Some(flash(steps) + 5), ..Options::default() };
            assert_eq!(
                fit(&options, [form(Products::Packed)], |plan| Ok(plan.compact_steps), measure).unwrap().unwrap(),
                steps
            );
        }
    }

    #[test]
    fn formulas_are_taken_to_meet_a_limit_or_for_a_large_saving() {
        let chosen = |optimize, ram_limit, [arena, flash]: [usize; 2]| {
            let measure = |&products: &Products| {
                let [arena, flash] = if products == Products::Packed { [1000, 1000] } else { [arena, flash] };
                Usage { arena, state: 0, stack: 0, flash, peak_layer: String::new() }
            };
            let options = Options { optimize, ram_limit, ..Options::default() };
            fit(&options, [Products::Packed, Products::Formulas].map(form), |plan| Ok(plan.form.products), measure)
                .unwrap()
                .map_err(|error| error.nearest.ram())
        };
        assert_eq!(chosen(Optimize::Speed, Some(1000), [500, 500]), Ok(Products::Packed));
        assert_eq!(chosen(Optimize::Speed, Some(999), [990, 500]), Ok(Products::Formulas));
        assert_eq!(chosen(Optimize::Speed, Some(900), [990, 500]), Err(990));
        assert_eq!(chosen(Optimize::Ram, None, [990, 500]), Ok(Products::Packed));
        assert_eq!(chosen(Optimize::Ram, None, [500, 990]), Ok(Products::Formulas));
        assert_eq!(chosen(Optimize::Flash, None, [990, 500]), Ok(Products::Formulas));
    }

    #[test]
    fn a_refusal_names_the_least_and_the_peak() {
        let message = |ram, flash| search(Optimize::Speed, ram, flash).unwrap_err().to_string();
        assert_eq!(
            message(Some(100), None),
            "the model needs at least 760 bytes of RAM (arena 500, state 10, stack 250), but the limit is 100; \
             the peak is at node 3"
        );
        assert_eq!(message(None, Some(100)), "the model needs at least 600 bytes of flash, but the limit is 100");
        assert!(message(Some(800), Some(700)).starts_with("within the flash limit, the model needs at least 900 "));
        assert!(message(Some(900), Some(600)).starts_with("within the flash limit, the model needs at least 1050 "));
        assert!(message(Some(900), Some(500)).starts_with("within the RAM limit, the model needs at least 650 "));
        assert!(message(Some(1), Some(1)).contains("600 bytes of flash, but the limit is 1, and with that 1050 bytes"));
    }

    #[test]
    fn every_quoted_figure_builds() {
        let limits = || (0..1200).step_by(10).map(Some).chain([None]);
        for optimize in [Optimize::Speed, Optimize::Ram, Optimize::Flash] {
            for (ram, flash) in limits().flat_map(|ram| limits().map(move |flash| (ram, flash))) {
                if let Err(Shortfall { nearest, .. }) = search(optimize, ram, flash) {
                    let raised = (ram.map(|ram| ram.max(nearest.ram())), flash.map(|flash| flash.max(nearest.flash)));
                    assert!(search(optimize, raised.0, raised.1).is_ok(), "{optimize:?} {ram:?} {flash:?}");
                }
            }
        }
    }
}
