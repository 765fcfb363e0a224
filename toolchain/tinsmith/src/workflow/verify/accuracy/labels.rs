//! A file of labels, and the outputs that it can be the labels of.

use std::path::Path;

use tinsmith_graph::TensorType;

use crate::Model;
use crate::samples::labels::LabelNumbers;
use crate::workflow::Observer;
use crate::workflow::event::warn;
use crate::workflow::numbers::largest;

/// A file's numbers, whose meaning depends on the output that they are matched with.
pub struct LabelFile {
    shape: Vec<usize>,
    values: Vec<f64>,
    /// The names of the subfolders, if the classes are their positions.
    class_names: Vec<String>,
}

/// The labels of one output.
pub struct Labels {
    /// A class for each row of each sample.
    pub classes: Vec<i64>,
    /// The output's elements for each label: a score for each class, or else one number.
    pub row_len: usize,
    /// Whether the classes can only be along axis 1, before a time axis or an image's.
    is_channels_first: bool,
}

impl LabelFile {
    pub fn read(path: &Path, model: &Model, samples: usize, observer: Observer) -> Result<Self, String> {
        let LabelNumbers { shape, values, class_names, warnings } = LabelNumbers::read(path, model, samples)?;
        warn(observer, warnings);
        Ok(Self { shape, values, class_names })
    }

    /// Reads the file as the labels of an output of this type, or says why they do not fit it.
    pub fn labels(&self, ty: &TensorType, samples: usize) -> Result<Labels, String> {
        let elements = ty.element_count();
        let last_long_axis = ty.shape.iter().rposition(|&len| len > 1);
        let mut row_lens = vec![last_long_axis.map_or(1, |axis| ty.shape[axis])];
        // Each element can be an answer of its own: in a column of single scores, or in a batch of classes.
        let is_column = ty.shape.last() == Some(&1) || ty.shape.len() == 1;
        if is_column || holds_classes(ty) {
            let is_batch = ty.shape.first() > Some(&1) && (ty.shape.last() == Some(&1) || holds_classes(ty));
            row_lens.insert(usize::from(!is_batch), 1);
        }
        let channels_first = channel_layout(ty).map(|(channels, _)| (channels, true));
        let layouts = row_lens.into_iter().map(|row_len| (row_len, false)).chain(channels_first);
        let attempts = layouts.filter_map(|(row_len, is_channels_first)| {
            let classes = self.classes(samples * elements / row_len, row_len)?;
            Some(classes.and_then(|classes| Labels { classes, row_len, is_channels_first }.checked()))
        });
        attempts.reduce(Result::or).unwrap_or_else(|| {
            let rows = elements / last_long_axis.map_or(1, |axis| ty.shape[axis]);
            let each = if rows == 1 { String::new() } else { format!("each of {rows} rows in ") };
            Err(format!("the shape is {:?}, but there must be a label for {each}each of {samples} samples", self.shape))
        })
    }

    /// Reads `count` classes or one-hot rows, if the file has the size of either.
    fn classes(&self, count: usize, row_len: usize) -> Option<Result<Vec<i64>, String>> {
        if self.values.len() == count {
            // A class with no subfolder would shift all those after it.
            let named = self.class_names.len();
            if named > 0 && row_len > 1 && named != row_len {
                return Some(Err(format!(
                    "it has {named} subfolders, but there are {row_len} classes; add an empty one for each class that \
                     is missing, or name each by its class's number"
                )));
            }
            return Some(self.values.iter().enumerate().map(whole_number).collect());
        }
        let width = self.shape.iter().copied().rfind(|&len| len > 1)?;
        let fits = self.values.len() == count * width && (row_len == 1 || row_len == width);
        fits.then(|| self.values.chunks(width).enumerate().map(hot_class).collect())
    }
}

fn whole_number((at, &label): (usize, &f64)) -> Result<i64, String> {
    if label.fract() == 0.0 {
        Ok(label as i64)
    } else {
        Err(format!("label {at} is {label}, which is no whole number"))
    }
}

/// A row may be smoothed, but must have one largest element.
fn hot_class((at, row): (usize, &[f64])) -> Result<i64, String> {
    let class = largest(row);
    let is_distribution = row.iter().all(|x| (-1.0..=1.0).contains(x)) && row[class] > 0.0;
    if is_distribution && row.iter().filter(|&&x| x == row[class]).count() == 1 {
        Ok(class as i64)
    } else {
        Err(format!("row {at} is not one-hot, so it names no single class"))
    }
}

/// Whether an output's elements are plain integers or truth values, and so may be classes.
pub fn holds_classes(ty: &TensorType) -> bool {
    !ty.element.is_float() && ty.quantization.is_none()
}

/// The length of axis 1 and the elements for each step along it, if both are more than 1.
fn channel_layout(ty: &TensorType) -> Option<(usize, usize)> {
    let [_, channels, inner @ ..] = &ty.shape[..] else { return None };
    Some((*channels, inner.iter().product())).filter(|&(channels, positions)| channels > 1 && positions > 1)
}

impl Labels {
    /// An output's elements in every sample, reordered so that each label's are together.
    ///
    /// Where axis 1 and the last are equally long, the classes are along the last, unless only the other sums to 1.
    pub fn rows(&self, ty: &TensorType, values: Vec<f64>) -> Vec<f64> {
        let Some((channels, positions)) = channel_layout(ty).filter(|layout| layout.0 == self.row_len) else {
            return values;
        };
        let moved = values.chunks(channels * positions).flat_map(|block| {
            (0..positions).flat_map(move |position| block[position..].iter().step_by(positions).copied())
        });
        let moved = Vec::from_iter(moved);
        let sum_to_one = |rows: &[f64]| !rows.chunks(channels).any(|row| (row.iter().sum::<f64>() - 1.0).abs() > 0.05);
        if self.is_channels_first || (sum_to_one(&moved) && !sum_to_one(&values)) { moved } else { values }
    }

    /// A row of scores sets the number of classes. One number alone does not, since it may be the class itself.
    fn checked(self) -> Result<Self, String> {
        match self.row_len {
            1 => Ok(self),
            classes => self.within(classes),
        }
    }

    /// Checks the labels against a number of classes. Two classes may also be labelled -1 and 1.
    pub fn within(mut self, classes: usize) -> Result<Self, String> {
        if classes == 2 && are_signs(&self.classes) {
            self.classes.iter_mut().for_each(|class| *class = (*class).max(0));
        }
        match self.classes.iter().position(|class| !(0..classes as i64).contains(class)) {
            Some(at) => Err(format!("label {at} is {}, but the classes are 0 to {}", self.classes[at], classes - 1)),
            None => Ok(self),
        }
    }
}

/// Whether every class is 0 or 1.
pub fn are_bits(classes: &[i64]) -> bool {
    classes.iter().all(|class| matches!(class, 0 | 1))
}

/// Whether every class is -1 or 1.
pub fn are_signs(classes: &[i64]) -> bool {
    classes.iter().all(|class| matches!(class, -1 | 1))
}
