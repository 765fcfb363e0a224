//! Measures the noise that each layer or port adds to the outputs when it alone is in integers.
//!
//! One graph serves for all: the float one, with each integer layer in a branch that an extra input selects. So it is
//! compiled only once.

use std::collections::HashMap;
use std::mem;

use tinsmith_graph::formula::Formula;
use tinsmith_graph::limits::MAX_NESTING;
use tinsmith_graph::{Element, Graph, Node, Op, Region, State, StateId, Tensor, TensorType, ValueId};
use tinsmith_reference::expanded;

use super::convert::Converter;
use super::encoding::{Encoding, reals};
use super::host::{Program, Stage, steps};
use super::settings::Port;
use super::signal::{Values, means, values};
use super::survey::{Choice, Survey};
use super::trial::Bench;
use super::{Error, with_outputs};

/// All the layers of one probe together get about this many scalar steps, which decides how many samples each sees.
const STEPS: f64 = 1.5e10;
const MOST_SAMPLES: usize = 256;
const LEAST_SAMPLES: usize = 3;
/// State needs time to carry an error along.
const LEAST_SAMPLES_WITH_STATE: usize = 16;

/// Something to put in integers.
pub(super) enum Site<'a> {
    /// The layer at this position.
    Layer(usize, Choice),
    Port(&'a Port, Element),
}

/// The worst part's noise for each site, or `None` if the ranges rule the site's precision out.
pub(super) fn measure(survey: &Survey, bench: &Bench, sites: &[Site]) -> Result<Vec<Option<f64>>, Error> {
    if sites.is_empty() {
        return Ok(Vec::new());
    }
    bench.host.progress(Stage::Probing, 0, sites.len());
    let (graph, is_built) = switched(survey, bench, sites);
    let (graph, samples) = (expanded(&graph), window(survey.graph, bench, sites.len()));
    let mut program = bench.host.load(&graph, (sites.len() + 1) * samples.len())?;
    let exact = run(&mut *program, &samples, None, |_, input| input.clone());
    let exact = exact.unwrap_or_default();

    let noise = |(at, site): (usize, &Site)| {
        bench.host.progress(Stage::Probing, at, sites.len());
        let found = match *site {
            Site::Layer(..) => run(&mut *program, &samples, Some(Some(at).filter(|_| is_built[at])?), |_, x| x.clone()),
            Site::Port(port, element) => {
                let encoding = survey.ranges.encoding(port.id, element)?;
                through_port(&mut *program, bench, &samples, &exact, port, encoding)
            }
        };
        let Some(found) = found else { return Some(f64::INFINITY) };
        let shares = Vec::from_iter(exact.iter().zip(&found).map(|(exact, found)| bench.signal.shares(exact, found)));
        Some(means(shares.iter()).into_iter().fold(0.0, f64::max))
    };
    Ok(sites.iter().enumerate().map(noise).collect())
}

/// The samples to run for each site.
fn window<'a>(graph: &Graph, bench: &Bench<'a>, sites: usize) -> Vec<&'a [Tensor]> {
    let least = if graph.states.is_empty() { LEAST_SAMPLES } else { LEAST_SAMPLES_WITH_STATE };
    let affordable = (STEPS / sites as f64 / steps(graph)) as usize;
    let (all, count) = (0..bench.samples.len(), affordable.clamp(least, MOST_SAMPLES).min(bench.samples.len()));
    let mut indices = Vec::from_iter(all.clone());
    if graph.states.is_empty() {
        indices.sort_by_key(|&index| !bench.is_held_out[index]);
    } else {
        // A stream may begin with silence, so this takes the stretch in which the outputs vary most.
        let strengths = Vec::from_iter(bench.exact.iter().map(|exact| bench.signal.strength(exact)));
        let totals = all.zip(strengths.windows(count).map(|stretch| stretch.iter().sum::<f64>()));
        indices.drain(..totals.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(start, _)| start));
    }
    indices[..count].iter().map(|&index| &bench.samples[index][..]).collect()
}

/// Runs the samples after a reset, with one site selected. `input` may change each input, given its position. Returns
/// `None` after a fault.
fn run(
    program: &mut dyn Program,
    samples: &[&[Tensor]],
    site: Option<usize>,
    input: impl Fn(usize, &Tensor) -> Tensor,
) -> Option<Vec<Values>> {
    program.reset();
    let selector = selector(site);
    let outputs = |sample: &&[Tensor]| {
        let inputs = sample.iter().enumerate().map(|(position, tensor)| input(position, tensor));
        program.run(&Vec::from_iter(inputs.chain([selector.clone()]))).ok().map(|outputs| values(&outputs))
    };
    samples.iter().map(outputs).collect()
}

fn selector(site: Option<usize>) -> Tensor {
    Tensor::from_integers(TensorType::plain(Element::I32, []), [site.map_or(-1, |site| site as i32)])
}

/// The outputs when one port is rounded to an encoding.
fn through_port(
    program: &mut dyn Program,
    bench: &Bench,
    samples: &[&[Tensor]],
    exact: &[Values],
    port: &Port,
    encoding: Encoding,
) -> Option<Vec<Values>> {
    let round = |real: f32| encoding.decode(encoding.encode(real));
    if port.is_input {
        return run(program, samples, None, |position, input| match position == port.position {
            true => Tensor::from_floats(input.ty.clone(), reals(input).into_iter().map(round)),
            false => input.clone(),
        });
    }
    let (tensor, mut found) =
        (bench.measured.iter().position(|watched| watched.output == Some(port.position))?, exact.to_vec());
    found.iter_mut().flat_map(|all| &mut all[tensor]).for_each(|real| *real = round(*real));
    Some(found)
}

/// The graph with a branch for each layer's site, and for each site whether it has one.
fn switched(survey: &Survey, bench: &Bench, sites: &[Site]) -> (Graph, Vec<bool>) {
    let mut converter = Converter::new(survey.graph, &survey.ranges);
    // Unlike an input, a state can be read in every region.
    let (state, selector) = (StateId(survey.graph.states.len()), selector(None));
    let input = converter.graph.add_value(selector.ty.clone());
    converter.graph.states.push(State { initial: selector });

    let mut by_layer = HashMap::<usize, Vec<(usize, &Choice)>>::new();
    for (at, site) in sites.iter().enumerate() {
        if let Site::Layer(layer, choice) = site {
            by_layer.entry(*layer).or_default().push((at, choice));
        }
    }
    let mut switcher = Switcher { survey, converter, state, by_layer, is_built: vec![false; sites.len()] };
    let mut body = survey.graph.body.clone();
    switcher.region(&mut body, 0);
    body.inputs.push(input);
    body.nodes.insert(0, Node::new(Op::WriteState(state), vec![input], Vec::new(), &"the probe".into()));
    let outputs = bench.measured.iter().map(|watched| watched.id).collect();
    (with_outputs(Graph { body, ..switcher.converter.graph }, outputs), switcher.is_built)
}

struct Switcher<'a> {
    survey: &'a Survey<'a>,
    converter: Converter<'a>,
    /// The state that holds the position of the selected site.
    state: StateId,
    by_layer: HashMap<usize, Vec<(usize, &'a Choice)>>,
    is_built: Vec<bool>,
}

impl Switcher<'_> {
    fn region(&mut self, region: &mut Region, depth: usize) {
        for mut node in mem::take(&mut region.nodes) {
            node.op.regions_mut().into_iter().for_each(|inner| self.region(inner, depth + 1));
            let layer = self.survey.layer_of(&node).filter(|_| depth < MAX_NESTING);
            region.nodes.push(node);
            let Some((layer, sites)) = layer.and_then(|layer| self.by_layer.remove_entry(&layer)) else { continue };
            for (site, choice) in sites {
                let layer = &self.survey.layers[layer];
                if let Some(integers) = self.converter.alone(layer, choice, [Element::F32; 2]) {
                    self.branch(region, layer.node, site, integers);
                    self.is_built[site] = true;
                }
            }
        }
    }

    /// Adds a branch after the region's last node, which replaces that node's result if the site is selected.
    fn branch(&mut self, region: &mut Region, node: &Node, site: usize, mut then: Region) {
        let (variables, graph) = (self.converter.variables(node), &mut self.converter.graph);
        let like = |graph: &mut Graph, id: ValueId| graph.add_value(graph[id].ty.clone());
        let so_far = like(graph, node.outputs[0]);
        region.nodes.last_mut().expect("it has the layer").outputs = vec![so_far];
        then.inputs.push(like(graph, so_far));
        let inputs = Vec::from_iter(then.inputs.iter().map(|&id| like(graph, id)));
        let otherwise = Region { outputs: vec![inputs[inputs.len() - 1]], inputs, nodes: Vec::new() };

        let [selected, is_chosen] =
            [Element::I32, Element::Bool].map(|each| graph.add_value(TensorType::plain(each, [])));
        let (test, _) = Formula::new(&[graph.source(selected).read(&[]).equals(site)], None);
        let operands = [is_chosen].into_iter().chain(variables).chain([so_far]).collect();
        region.nodes.extend([
            Node::new(Op::ReadState(self.state), Vec::new(), vec![selected], &node.origin),
            Node::new(Op::Formula(test), vec![selected], vec![is_chosen], &node.origin),
            Node::new(Op::If { then, otherwise }, operands, node.outputs.clone(), &node.origin),
        ]);
    }
}
