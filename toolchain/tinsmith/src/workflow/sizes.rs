//! The figures that sum up a bundle.

pub use tinsmith_bundle::Hop;

use crate::Bundle;

/// A bundle's sizes in bytes, and its multiply-accumulates.
pub struct Sizes {
    pub name: String,
    pub target: String,
    /// The sum of `arena`, any fast area, `state` and `stack`.
    pub ram: usize,
    pub arena: usize,
    /// The fast area's size, and its estimated share of the accesses to both areas.
    pub fast: Option<(usize, f64)>,
    pub state: usize,
    pub stack: usize,
    /// The sum of `code`, `constants` and `helpers`.
    pub flash: usize,
    pub code: usize,
    pub constants: usize,
    pub helpers: usize,
    pub macs: u64,
    /// False if the MACs depend on the data.
    pub macs_exact: bool,
    /// The name and the size of the file of external weights, which `flash` does not count.
    pub external_weights: Option<(String, usize)>,
    pub hop: Option<Hop>,
    /// The name and the size of the image's file, and the RAM that it needs.
    pub image: Option<(String, usize, usize)>,
}

impl Sizes {
    pub fn of(bundle: &Bundle) -> Self {
        let contents = &bundle.contents;
        let (memory, flash) = (&contents.memory, contents.object.flash());
        Self {
            name: bundle.name().to_owned(),
            target: contents.target.name.clone(),
            ram: memory.total(),
            arena: memory.arena_size,
            fast: memory.fast.as_ref().map(|fast| (fast.size, fast.access_share)),
            hop: contents.hop.clone(),
            state: memory.state_size,
            stack: memory.stack_size,
            flash: flash.total(),
            code: flash.code,
            constants: flash.constants,
            helpers: flash.helpers,
            macs: bundle.macs(),
            macs_exact: bundle.macs_are_exact,
            external_weights: contents.weights.as_ref().map(|weights| (contents.weights_name(), weights.file.len())),
            image: (bundle.image_file().zip(bundle.image.as_ref()))
                .map(|(file, image)| (file.name.clone(), image.flash_size(), image.ram_size())),
        }
    }
}
