//! Each saving of RAM shows in the manifest, and the build that makes it is still exact.

use serde_json::Value;
use tinsmith::{Optimize, Options, Target, internal};
use tinsmith_graph::{Graph, Slice, ValueId};
use tinsmith_testkit::{Activation, ConvSpec, Network, random_int8_graph};

use crate::support::{check, options};

const BOARD: &str = "mps2-an386";

/// What the arena may have beyond its buffers, for loads that run past the last.
const OVER_READ: usize = 4;

/// The manifest of a build that ran correctly.
struct Manifest(Value);

impl Manifest {
    #[track_caller]
    fn new(graph: &Graph, goal: Optimize) -> Self {
        let text = internal::contents(&check(graph, BOARD, &options(goal)).bundle).manifest();
        println!("{text}");
        Self(text.parse().unwrap())
    }

    fn number(&self, pointer: &str) -> usize {
        self.0.pointer(pointer).and_then(Value::as_u64).expect(pointer) as usize
    }

    fn arena(&self) -> usize {
        self.number("/ram/arena")
    }

    fn input(&self, index: usize) -> usize {
        self.number(&format!("/inputs/{index}/offset"))
    }

    fn output(&self, index: usize) -> usize {
        self.number(&format!("/outputs/{index}/offset"))
    }

    /// The sizes of the buffers, apart from the kernels' scratch.
    fn tensor_sizes(&self) -> Vec<usize> {
        let buffers = self.0["buffers"].as_array().unwrap().iter();
        let tensors = buffers.filter(|buffer| !buffer["name"].as_str().unwrap().starts_with("scratch of"));
        tensors.map(|buffer| buffer["size"].as_u64().unwrap() as usize).collect()
    }
}

fn conv(network: &mut Network, x: ValueId, channels: usize, size: usize) -> ValueId {
    let [_, height, width, _] = network.ty(x).shape[..] else { panic!("an image has four axes") };
    network.conv(x, ConvSpec::square(channels, size, 1).padded_same(height, width))
}

#[test]
fn reshapes_and_contiguous_slices_take_no_memory() {
    let mut network = Network::new(0);
    let input = network.input([1, 16, 8, 8]);
    let matrix = network.reshape(input, [32, 32]);
    let rows = network.slice(matrix, Slice { starts: vec![5, 0], steps: vec![1, 1] }, [20, 32]);
    let flat = network.reshape(rows, [640]);
    let manifest = Manifest::new(&network.finish([matrix, flat]), Optimize::Speed);

    assert_eq!(manifest.tensor_sizes(), [1024]);
    assert!(manifest.arena() <= 1024 + OVER_READ);
    assert_eq!([manifest.output(0), manifest.output(1)], [manifest.input(0), manifest.input(0) + 5 * 32]);
}

#[test]
fn an_add_runs_in_place() {
    let mut network = Network::new(0);
    let [a, b] = [(); 2].map(|()| network.input([1, 16, 8, 8]));
    let sum = network.add(a, b, Activation::Signed);
    let manifest = Manifest::new(&network.finish([sum]), Optimize::Speed);

    assert!(manifest.arena() <= 2 * 1024 + OVER_READ);
    assert!([manifest.input(0), manifest.input(1)].contains(&manifest.output(0)));
}

#[test]
fn a_convolution_overwrites_the_rows_that_it_has_consumed() {
    const ROW: usize = 16 * 8;
    let mut network = Network::new(0);
    let input = network.input([1, 32, 16, 8]);
    let output = conv(&mut network, input, 8, 3);
    let manifest = Manifest::new(&network.finish([output]), Optimize::Speed);

    assert!((ROW..=4 * ROW).contains(&(manifest.input(0) - manifest.output(0))));
    assert!(manifest.arena() <= 40 * ROW);
}

#[test]
fn an_input_that_is_needed_later_is_not_overwritten() {
    let mut network = Network::new(0);
    let input = network.input([1, 32, 16, 8]);
    let output = conv(&mut network, input, 8, 3);
    let manifest = Manifest::new(&network.finish([output, input]), Optimize::Ram);

    assert!(manifest.output(0).abs_diff(manifest.output(1)) >= 32 * 16 * 8);
}

#[test]
fn a_concatenation_is_written_in_place() {
    for axis in [1, 3] {
        let mut network = Network::new(0);
        let input = network.input([1, 16, 16, 2]);
        let parts = [1, 3].map(|size| conv(&mut network, input, 16, size));
        let whole = network.concat(&parts, axis);
        let manifest = Manifest::new(&network.finish([whole]), Optimize::Speed);

        assert_eq!(manifest.tensor_sizes(), [512, 8192], "axis {axis}");
        assert!(manifest.arena() <= 8192 + 1024, "axis {axis}");
    }
}

#[test]
fn branches_are_finished_one_at_a_time() {
    const WIDE: usize = 16 * 16 * 32;
    let mut network = Network::new(0);
    let input = network.input([1, 16, 16, 2]);
    // In the model's own order, all three wide tensors exist at once.
    let wide = [(); 3].map(|()| conv(&mut network, input, 32, 1));
    let narrow = wide.map(|x| conv(&mut network, x, 2, 1));
    let manifest = Manifest::new(&network.finish(narrow), Optimize::Speed);

    assert!(manifest.arena() < WIDE * 3 / 2);
}

#[test]
fn a_chain_streams_across_a_residual_add_into_a_global_pool() {
    const ACTIVATION: usize = 96 * 16 * 16;
    let mut network = Network::new(0);
    let input = network.input([1, 96, 16, 1]);
    let stem = conv(&mut network, input, 16, 3);
    let inner = conv(&mut network, stem, 16, 3);
    let branch = conv(&mut network, inner, 16, 1);
    let sum = network.add(stem, branch, Activation::Relu);
    let pooled = network.mean(sum, &[1, 2]);
    let graph = network.finish([pooled]);

    let manifest = Manifest::new(&graph, Optimize::Ram);
    assert!(manifest.arena() < ACTIVATION / 4);
    assert!(manifest.arena() < Manifest::new(&graph, Optimize::Speed).arena());
}

#[test]
fn every_ram_limit_is_kept_and_changes_no_output() {
    const STEPS: usize = 4;
    let target = Target::find("cortex-m4f").unwrap();
    let mut plans_between = 0;
    for seed in 3000..3020 {
        let graph = random_int8_graph(seed);
        let model = internal::model_from_graph(graph.clone());
        let ram = |goal| tinsmith::compile(&model, &target, &options(goal)).unwrap().ram_size();
        let (least, most) = (ram(Optimize::Ram), ram(Optimize::Speed));
        for limit in (least..most).step_by(most.saturating_sub(least).div_ceil(STEPS).max(1)) {
            println!("seed {seed}, limit {limit}");
            let mut options = Options::default();
            options.ram_limit = Some(limit);
            let ram = check(&graph, BOARD, &options).bundle.ram_size();
            assert!(ram <= limit);
            plans_between += usize::from(ram > least);
        }
    }
    assert!(plans_between >= 4, "only {plans_between} limits were used for more than the least RAM");
}
