//! The contents of `NAME_descriptor`. Each record follows its struct in the bundle crate's `descriptor.h`.

use tinsmith_bundle::{Bundle, DESCRIPTOR_FORMAT, Memory, Port, element_code};
use tinsmith_graph::{Quantization, TensorType};
use tinsmith_llvm::Data;
use tinsmith_lower::{LayerInfo, View};
use tinsmith_target::Entry;

pub fn descriptor(bundle: &Bundle, layers: &[LayerInfo]) -> Data {
    let Bundle { name, inputs, outputs, weights, .. } = bundle;
    let Memory { arena_size, arena_align, state_size, stack_size, .. } = bundle.memory;
    let layers = &layers[..bundle.instrumented_layers.unwrap_or(0)];
    let exported = bundle.interface().entries();
    let entry =
        |entry: Entry| if exported.contains(&entry) { Data::Function(entry.symbol(name.as_str())) } else { Data::Null };
    let ports = |ports: &[Port]| array(ports.iter().map(|port| tensor(&port.name, &port.ty, port.offset)));
    let identity = [Data::Word(DESCRIPTOR_FORMAT), text(name.as_str())];
    let arrays = [ports(inputs), ports(outputs), array(layers.iter().map(layer))];
    let counts = [inputs.len(), outputs.len(), layers.len()];
    let weights_size = weights.as_ref().map_or(0, |weights| weights.file.len());
    let sizes = [arena_size, arena_align, state_size, stack_size, weights_size];
    let fields = identity.into_iter().chain([Entry::Reset, Entry::Run, Entry::RunWith].map(entry)).chain(arrays);
    let later = [entry(Entry::RunIn), entry(Entry::Step), number(bundle.memory.fast_size())];
    Data::Record(fields.chain(counts.map(number)).chain(sizes.map(number)).chain(later).collect())
}

fn layer(LayerInfo { origin, kernel, views, .. }: &LayerInfo) -> Data {
    let tensors = |views: &[View]| array(views.iter().map(|view| tensor(&view.name, &view.ty, 0)));
    let (inputs, outputs) = (&views.inputs, &views.outputs);
    Data::Record(vec![
        text(&origin.to_string()),
        text(kernel),
        tensors(inputs),
        tensors(outputs),
        number(inputs.len()),
        number(outputs.len()),
    ])
}

fn tensor(name: &str, ty: &TensorType, offset: usize) -> Data {
    let (scales, axis) = match &ty.quantization {
        None => (&[][..], None),
        Some(Quantization::PerTensor { scale, .. }) => (std::slice::from_ref(scale), None),
        Some(Quantization::PerAxis { axis, scales }) => (&scales[..], Some(*axis)),
    };
    Data::Record(vec![
        text(name),
        array(ty.shape.iter().copied().map(number)),
        array(scales.iter().map(|scale| Data::Word(scale.to_bits()))),
        number(element_code(ty.element)),
        number(ty.shape.len()),
        number(ty.bytes()),
        number(offset),
        axis.map_or(Data::Word((-1_i32).cast_unsigned()), number),
        Data::Word(ty.zero_point().cast_unsigned()),
    ])
}

fn number(value: usize) -> Data {
    Data::Word(value.try_into().expect("the graph's limits keep sizes within 31 bits"))
}

fn text(text: &str) -> Data {
    Data::Pointer(Box::new(Data::Text(text.to_owned())))
}

/// C has no empty arrays.
fn array(items: impl ExactSizeIterator<Item = Data>) -> Data {
    if items.len() == 0 { Data::Null } else { Data::Pointer(Box::new(Data::Record(items.collect()))) }
}
