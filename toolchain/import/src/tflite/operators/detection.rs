//! The last step of an SSD detector: decodes boxes from their anchors, and keeps the best that do not overlap.

use tinsmith_graph::Element::F32;
use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Fault, ValueId};

use crate::compose::{Direction, Reducer, Suppression};
use crate::error::Result;
use crate::tflite::importer::Binding;
use crate::tflite::node::Node;
use crate::tflite::quantized::centred;
use crate::tflite::rule::{MANY, Rule, rule_of_many};

pub(super) const RULES: &[Rule] = &[rule_of_many("TFLite_Detection_PostProcess", 3..=3, "f32 u8>f32", post_process)
    .note("Rows past the count are 0. Of scores that tie, the earlier anchor wins, after the lower class in regular suppression.")];

const DETECTIONS_PER_CLASS: usize = 100;

/// What suppression found, with a row for each detection.
struct Found {
    /// The index of each detection's box, or a negative number for an unused row.
    boxes: ValueId,
    /// For each detection, the columns of the scores that it reports, as `[detections, labels]`.
    columns: ValueId,
    count: ValueId,
}

/// Gives boxes, classes, scores and their count.
fn post_process(node: &mut Node) -> Result<Vec<Binding>> {
    let [encodings, scores, anchors] = node.operands()?;
    let shapes = [encodings, scores, anchors].map(|value| node.shape(value));
    let (len, columns) = match shapes.each_ref().map(Vec::as_slice) {
        [&[1, a, 4..=usize::MAX], &[1, len, columns], &[b, 4]] if a == len && b == len => (len, columns),
        _ => return Err(node.error(format!("shapes {shapes:?} must be [1, n, 4 or more], [1, n, classes] and [n, 4]"))),
    };
    // The first column of scores may be for the background class.
    let background = columns - node.count_attribute("num_classes", (columns - 1).max(1)..=columns)?;
    let most = node.count_attribute("max_detections", 1..=MANY)?;
    let labels = node.count_attribute("max_classes_per_detection", 1..=MANY)?;
    let boxes = decode(node, encodings, anchors)?;
    let scores = node.reshape(scores, vec![len, columns])?;
    let is_regular = node.flag_attribute("use_regular_nms")?;
    let per_class = match node.optional_attribute("detections_per_class")? {
        Some(_) if is_regular => node.count_attribute("detections_per_class", 1..=MANY)?,
        _ => DETECTIONS_PER_CLASS,
    };
    let found = match is_regular {
        true => in_each_class(node, boxes, scores, background, [most, per_class])?,
        false => across_classes(node, boxes, scores, background, [most, labels])?,
    };

    let [boxes, scores, chosen, columns] = [boxes, scores, found.boxes, found.columns].map(|value| node.source(value));
    let rows = most * labels;
    let mut output = |shape: &[usize], element: &dyn Fn(Scalar, Scalar, &[Scalar]) -> Scalar| {
        node.composer.tensor(shape, |at| {
            let place = if is_regular { [at[1].clone(), Scalar::int(0)] } else { [&at[1] / labels, &at[1] % labels] };
            let chosen = chosen.read(&place[..1]);
            (columns.contains(&place) & chosen.at_least(0)).select(&element(chosen, columns.read(&place), at), 0)
        })
    };
    let outputs = [
        output(&[1, rows, 4], &|chosen, _, at| boxes.read(&[chosen, at[2].clone()]))?,
        output(&[1, rows], &|_, column, _| (column - background).to(F32))?,
        output(&[1, rows], &|chosen, column, _| real(&scores, &[chosen, column]))?,
        node.cast(found.count, F32).and_then(|count| node.reshape(count, vec![1]))?,
    ];
    Ok(outputs.map(Binding::Value).into())
}

fn real(source: &Source, at: &[Scalar]) -> Scalar {
    let stored = source.read(at);
    source.ty.scale().map_or(stored.to(F32), |scale| centred(&stored, &source.ty).to(F32) * scale)
}

/// Decodes centres and sizes, which are relative to the anchors, into `[n, 4]` corners.
fn decode(node: &mut Node, encodings: ValueId, anchors: ValueId) -> Result<ValueId> {
    let (encodings, anchors) = (node.source(encodings), node.source(anchors));
    let scales =
        ["y_scale", "x_scale", "h_scale", "w_scale"].map(|name| node.attribute(name).map(|scale| scale as f32));
    let scales = scales.into_iter().collect::<Result<Vec<_>>>()?;
    if !scales.iter().all(|scale| scale.is_normal()) {
        return Err(node.error(format!("the scales of y, x, h and w are {scales:?}, but must be finite and not 0")));
    }
    let (scales, len) = (node.floats(scales)?, anchors.ty.shape[0]);
    let scales = node.source(scales);
    node.require(Fault::InvalidValue, &[len, 2], |at| real(&anchors, &[at[0].clone(), &at[1] + 2]).at_least(0))?;
    // With the corner as the last axis, each exponential is computed once.
    let corners = node.composer.tensor(&[len, 2, 2], |at| {
        let [centre, size] = [0, 2].map(|field| [Scalar::int(0), at[0].clone(), &at[1] + field]);
        let encoded = |at: &[Scalar]| real(&encodings, at) / scales.read(at);
        let reach = encoded(&size).exp() * 0.5 * real(&anchors, &size);
        encoded(&centre) * real(&anchors, &size) + real(&anchors, &centre) + at[2].equals(0).select(&-&reach, &reach)
    })?;
    let corners = node.transpose(corners, &[0, 2, 1])?;
    node.reshape(corners, vec![len, 4])
}

/// Runs non-maximum suppression on the columns of `scores` from `first` on.
fn suppress(
    node: &mut Node,
    [boxes, scores]: [ValueId; 2],
    first: usize,
    [most, most_per_class]: [usize; 2],
) -> Result<[ValueId; 2]> {
    let (least_score, most_overlap) =
        (node.attribute("nms_score_threshold")? as f32, node.attribute("nms_iou_threshold")? as f32);
    if !(most_overlap > 0.0 && most_overlap <= 1.0) {
        return Err(node.error(format!("nms_iou_threshold is {most_overlap}, but must be above 0 and at most 1")));
    }
    let source = node.source(scores);
    let candidates =
        node.composer.tensor(&source.ty.shape, |at| at[1].at_least(first) & real(&source, at).at_least(least_score))?;
    let most_overlap = node.floats([most_overlap])?;
    node.suppress(&Suppression { boxes, scores, candidates, most_overlap, most_per_class, most })
}

/// Regular suppression: a box competes in every class, but only with boxes of that class.
fn in_each_class(
    node: &mut Node,
    boxes: ValueId,
    scores: ValueId,
    background: usize,
    [most, per_class]: [usize; 2],
) -> Result<Found> {
    let ([kept, count], len) =
        (suppress(node, [boxes, scores], background, [most, per_class])?, node.ty(boxes).shape[0]);
    let boxes = node.map(&[kept], |kept| kept[0].min(&kept[0] % len))?;
    let columns = node.map(&[kept], |kept| &kept[0] / len)?;
    Ok(Found { boxes, columns: node.insert_axis(columns, 1)?, count })
}

/// Class-agnostic suppression: a box competes with all others by its best score, and reports its best classes.
fn across_classes(
    node: &mut Node,
    boxes: ValueId,
    scores: ValueId,
    background: usize,
    [most, labels]: [usize; 2],
) -> Result<Found> {
    let scores = node.source(scores);
    let (len, classes) = (scores.ty.shape[0], scores.ty.shape[1] - background);
    let score = |row: &Scalar, class: &Scalar| scores.read(&[row.clone(), class + background]);
    let best = node.formula(&scores.ty.with_shape([len, 1]), |at| {
        Reducer::Max.identity(scores.ty.element).reduce(classes, |class, best| best.max(score(&at[0], class)))
    })?;
    let [kept, count] = suppress(node, [boxes, best], 0, [most; 2])?;
    let rows = node.source(kept);
    let kept_scores = node.composer.tensor(&[most, classes], |at| score(&rows.read(&at[..1]), &at[1]))?;
    let [_, order] = node.top_k(kept_scores, 1, labels.min(classes), Direction::Descending)?;
    Ok(Found { boxes: kept, columns: node.map(&[order], |class| &class[0] + background)?, count })
}
