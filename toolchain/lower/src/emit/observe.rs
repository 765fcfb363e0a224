//! Adds debug scopes and probe calls around a layer's call.

use tinsmith_loops::Scope;

use super::Emitter;
use super::site::{Base, Body, Site};
use crate::library::Weights;
use crate::network::Pointer;
use crate::plan::Call;
use crate::probe::{self, View};

impl<'a> Emitter<'a> {
    /// Returns the call, with a probe call before and after it if there are probes. `addresses` has the address of each
    /// input and then that of the output.
    pub(super) fn observe(
        &mut self,
        call: &Call,
        addresses: &[isize],
        mut site: Site,
        numbers: Vec<isize>,
    ) -> Vec<(Site, Vec<isize>)> {
        if self.options.is_some_and(|options| options.debug) {
            site.scope = Some(self.scope(call.layer, &site, addresses));
        }
        let Some(probes) = self.options.and_then(|options| options.probes.as_ref()) else {
            return vec![(site, numbers)];
        };
        let [before, after] = probes.each_ref().map(|hook| self.probe(hook, call, &site, addresses));
        vec![before, (site, numbers), after]
    }

    /// A layer's views, each with the position of its operand.
    fn views(&self, layer: usize) -> impl Iterator<Item = (usize, &'a View)> + use<'a> {
        let layer = &self.plan.network.layers[layer];
        layer.views.inputs.iter().enumerate().chain(layer.views.outputs.iter().map(|view| (layer.inputs.len(), view)))
    }

    fn probe(&mut self, hook: &str, call: &Call, site: &Site, addresses: &[isize]) -> (Site, Vec<isize>) {
        let layer = &self.plan.network.layers[call.layer];
        let read = layer.footprint.inputs.iter().map(|reads| reads.bytes(call.image, &call.rows));
        let touched: Vec<_> = read.chain([layer.footprint.written(call.image, &call.rows)]).collect();
        let (mut varying, mut numbers) = (Vec::new(), Vec::new());
        for (operand, view) in self.views(call.layer) {
            varying.extend([site.varying[operand], Base::Number, Base::Number]);
            numbers.extend(view.span(addresses[operand], &touched[operand]));
        }
        let caller = probe::hook_caller(hook.to_owned(), &layer.views, self.machine.pointer_bytes);
        let fixed = vec![(Base::Number, call.layer.cast_signed())];
        (Site::new(Body::Called(self.library.function("probe", caller)), varying, fixed), numbers)
    }

    /// Returns a layer's debug scope. The scope lists the layer's tensors only if it runs in one call, since otherwise
    /// they may never be in memory whole.
    fn scope(&self, index: usize, site: &Site, addresses: &[isize]) -> Scope {
        let layer = &self.plan.network.layers[index];
        let is_whole = layer.footprint.calls(self.plan.steppings[index].variant.step_rows) == 1;
        let names = |role, views: &[View]| (0..views.len()).map(move |at| format!("{role}{at}"));
        let names = names("input", &layer.views.inputs).chain(names("output", &layer.views.outputs));
        let tensors = self.views(index).zip(names).filter(|_| is_whole).filter_map(|((operand, view), name)| {
            let (pointer, offset) = match site.varying[operand] {
                Base::Pointer(pointer) => (pointer, 0),
                Base::Weights(Weights::External(offset)) => (Pointer::Weights, offset.cast_signed()),
                Base::Weights(Weights::Embedded(_)) | Base::Number => return None,
            };
            let parameter = self.areas.iter().position(|area| area.position() == pointer.position())?;
            view.variable(name, parameter, offset + addresses[operand])
        });
        Scope { name: format!("layer_{index}"), comment: layer.origin.to_string(), tensors: tensors.collect() }
    }
}
