//! What no recording shows of the built-in custom operators: runs that end early, and refusals.

use tinsmith_graph::{Fault, Tensor};
use tinsmith_import::import;
use tinsmith_reference::{Error, Interpreter};

use crate::writer::*;

#[test]
fn a_strided_buffer_holds_back_the_layers_after_it() {
    // With no options, two slots mean a period of 2, and five mean 1.
    let tensors =
        [int8(&[1, 1, 1, 1]), int8(&[1, 2, 1, 1]), int32_list(&[1, 1, 1, 2]), int8(&[1, 1, 1, 2]), int8(&[1, 5, 1, 2])];
    let nodes = [custom("CIRCULAR_BUFFER", &[0], 1), node(RESHAPE, &[1, 2], 3), custom("CIRCULAR_BUFFER", &[3], 4)];
    let graph = import(&model(&tensors, &nodes)).unwrap();
    let mut interpreter = Interpreter::new(&graph);
    let mut run = |sample: i8| {
        let outputs = interpreter.run(&[Tensor::from_integers(graph[graph.body.inputs[0]].ty.clone(), [sample])]);
        outputs.map(|outputs| Vec::from_iter(outputs[0].integers()))
    };
    for (sample, expected) in [(1, [0, 0, 0, 0, 0, 0, 0, 0, 1, 2]), (3, [0, 0, 0, 0, 0, 0, 1, 2, 3, 4])] {
        assert!(matches!(run(sample), Err(Error::Fault { fault: Fault::NotReady, .. })));
        assert_eq!(run(sample + 1).unwrap(), expected);
    }
}

#[test]
fn a_missing_option_is_named() {
    let file = model(&[float32(&[64, 1]), float32(&[1, 1, 33])], &[custom("AudioSpectrogram", &[0], 1)]);
    assert_eq!(
        import(&file).unwrap_err().to_string(),
        "node 0 (AudioSpectrogram): the attribute `window_size` is missing"
    );
}
