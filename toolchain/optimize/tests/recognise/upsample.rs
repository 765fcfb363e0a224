use tinsmith_graph::{Composite, Element, Resize};

use crate::support::{Value, becomes, graph, graph_with_outputs, stays};

const SHAPE: &[usize] = &[1, 2, 3, 4];

/// Adds an axis at `place`, tiles it, and merges it into `axis`.
fn tiled(x: Value, axis: usize, place: usize, times: usize) -> Value {
    let mut shape = x.net.0.borrow().shape(x.id);
    let mut repeats = vec![1; shape.len() + 1];
    (repeats[place], shape[axis]) = (times, shape[axis] * times);
    let split = x.net.step(|composer| composer.insert_axis(x.id, place));
    x.net.step(|composer| composer.tile(split.id, &repeats)).reshape(&shape)
}

fn repeated(x: Value, axis: usize, times: usize) -> Value {
    tiled(x, axis, axis + 1, times)
}

#[test]
fn repeats_along_two_axes_become_one_resize_of_any_type() {
    let resize = Resize::Repeat(vec![1, 3, 2, 1]);
    for element in [Element::F32, Element::I8, Element::I16, Element::Bool] {
        let in_turn = graph(&[1], |x| repeated(repeated(x.net.typed_input(element, SHAPE), 1, 3), 2, 2));
        becomes(&in_turn, Composite::Resize(resize.clone()));
    }
    let at_once = graph(SHAPE, |x| x.reshape(&[2, 1, 3, 1, 4]).broadcast(&[2, 3, 3, 2, 4]).reshape(&[1, 6, 6, 4]));
    becomes(&at_once, Composite::Resize(resize));
}

#[test]
fn near_misses_stay() {
    // These repeat whole runs, and not each element in place.
    stays(&graph(SHAPE, |x| tiled(x, 2, 2, 2).exp()));
    stays(&graph(SHAPE, |x| x.reshape(&[2, 1, 12]).broadcast(&[2, 2, 12]).reshape(&[48])));
    stays(&graph_with_outputs(SHAPE, |x| {
        let tile = x.reshape(&[2, 1, 12]).broadcast(&[2, 2, 12]);
        vec![tile.reshape(&[4, 12]), tile]
    }));
}
