//! Formulas, updates and small constants.

use tinsmith_graph::formula::{Formula, IntoScalar, Scalar, Source, Update};
use tinsmith_graph::limits::MAX_RANK;
use tinsmith_graph::{Element, Error, Fault, Op, Tensor, TensorType, ValueId};

use crate::Composer;

/// One step of an update.
pub struct Write {
    pub when: Scalar,
    pub value: Scalar,
    pub at: Vec<Scalar>,
}

impl Write {
    pub fn always(value: Scalar, at: Vec<Scalar>) -> Self {
        Self { when: Scalar::of(Element::Bool, true), value, at }
    }
}

impl<E: From<Error>> Composer<E> {
    pub fn source(&self, value: ValueId) -> Source {
        self.graph().source(value)
    }

    pub fn shape(&self, value: ValueId) -> Vec<usize> {
        self.ty(value).shape.clone()
    }

    /// Resolves an axis as a file gives it, where a negative one counts from the end.
    pub fn axis(&self, axis: i64, rank: usize) -> Result<usize, E> {
        let resolved = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis });
        resolved.ok().filter(|&at| at < rank).ok_or_else(|| self.error(format!("there is no axis {axis} among {rank}")))
    }

    /// Builds a tensor of this type whose element at each `index` is `element(index)`.
    pub fn formula(&mut self, ty: &TensorType, element: impl FnOnce(&[Scalar]) -> Scalar) -> Result<ValueId, E> {
        let (formula, operands) = Formula::new(&[element(&Scalar::indices(&ty.shape))], None);
        self.apply(Op::Formula(formula), &operands, ty)
    }

    /// As [`Self::formula`], for a result with no quantization.
    pub fn tensor(&mut self, shape: &[usize], element: impl FnOnce(&[Scalar]) -> Scalar) -> Result<ValueId, E> {
        let element = element(&Scalar::indices(shape));
        self.formula(&TensorType::plain(element.element(), shape), |_| element)
    }

    /// A function of the operands' elements, broadcast as in NumPy. The result has no quantization.
    pub fn map(&mut self, operands: &[ValueId], function: impl FnOnce(&[Scalar]) -> Scalar) -> Result<ValueId, E> {
        let (shape, element) = self.elementwise(operands, function)?;
        self.tensor(&shape, |_| element)
    }

    /// As [`Self::map`], for a result with the element and the quantization of `like`.
    pub fn map_to(
        &mut self,
        like: &TensorType,
        operands: &[ValueId],
        function: impl FnOnce(&[Scalar]) -> Scalar,
    ) -> Result<ValueId, E> {
        let (shape, element) = self.elementwise(operands, function)?;
        self.formula(&like.with_shape(shape), |_| element)
    }

    fn elementwise(
        &self,
        operands: &[ValueId],
        function: impl FnOnce(&[Scalar]) -> Scalar,
    ) -> Result<(Vec<usize>, Scalar), E> {
        let shape = self.broadcast_shape(operands.iter().map(|&operand| &self.ty(operand).shape[..]))?;
        let at = Scalar::indices(&shape);
        let elements: Vec<Scalar> = operands.iter().map(|&operand| self.source(operand).read(&at)).collect();
        Ok((shape, function(&elements)))
    }

    /// The shape that these broadcast to, aligned at their last axes.
    pub fn broadcast_shape<'a>(&self, shapes: impl IntoIterator<Item = &'a [usize]>) -> Result<Vec<usize>, E> {
        shapes.into_iter().try_fold(Vec::new(), |so_far, shape| {
            let mismatch = || self.error(format!("shapes {so_far:?} and {shape:?} do not broadcast"));
            TensorType::broadcast(&so_far, shape).ok_or_else(mismatch)
        })
    }

    pub fn broadcast_to(&mut self, value: ValueId, shape: &[usize]) -> Result<ValueId, E> {
        let source = self.source(value);
        if self.broadcast_shape([&source.ty.shape[..], shape])? != shape {
            return Err(self.error(format!("shape {:?} does not broadcast to {shape:?}", source.ty.shape)));
        }
        if shape.iter().try_fold(1_usize, |count, &len| count.checked_mul(len)) == Some(source.ty.element_count()) {
            return self.reshape(value, shape.to_vec());
        }
        self.formula(&source.ty.with_shape(shape), |at| source.read(at))
    }

    /// Converts the stored numbers. See [`Scalar::to`].
    pub fn cast(&mut self, value: ValueId, element: Element) -> Result<ValueId, E> {
        if self.ty(value).element == element { Ok(value) } else { self.map(&[value], |x| x[0].to(element)) }
    }

    /// A constant whose elements all hold one stored number.
    pub fn fill(&mut self, ty: &TensorType, number: impl IntoScalar) -> Result<ValueId, E> {
        self.formula(ty, |_| Scalar::of(ty.element, number))
    }

    /// A constant vector.
    pub fn integers(&mut self, element: Element, numbers: impl IntoIterator<Item: Into<i64>>) -> Result<ValueId, E> {
        let numbers: Vec<i64> = numbers.into_iter().map(Into::into).collect();
        self.constant(Tensor::from_integers(TensorType::plain(element, [numbers.len()]), numbers))
    }

    /// A constant vector of float32.
    pub fn floats(&mut self, numbers: impl IntoIterator<Item = f32>) -> Result<ValueId, E> {
        let numbers: Vec<f32> = numbers.into_iter().collect();
        self.constant(Tensor::from_floats(TensorType::plain(Element::F32, [numbers.len()]), numbers))
    }

    /// Updates `base` with one write for each index of `domain`, in row-major order. `write` can read the earlier
    /// writes.
    pub fn update(
        &mut self,
        base: ValueId,
        domain: &[usize],
        write: impl FnOnce(&[Scalar], &Source) -> Write,
    ) -> Result<ValueId, E> {
        let ty = self.ty(base).clone();
        let Write { when, value, at } = write(&Scalar::indices(domain), &Source::updated(ty.clone()));
        let (formula, operands) = Formula::new(&[vec![when, value], at].concat(), Some(base));
        self.apply(Op::Update(Update { domain: domain.to_vec(), formula }), &operands, &ty)
    }

    /// Makes the run fault unless a condition holds at every index of a shape. If it is known to fail, the import
    /// fails.
    pub fn require(
        &mut self,
        fault: Fault,
        shape: &[usize],
        mut holds: impl FnMut(&[Scalar]) -> Scalar,
    ) -> Result<(), E> {
        debug_assert!(shape.len() <= MAX_RANK);
        let all =
            self.tensor(&[], |_| Scalar::of(Element::Bool, true).reduce_over(shape, |at, so_far| so_far & holds(at)))?;
        match self.graph().constant(all) {
            Some(known) if known.data[0] == 0 => Err(self.error(fault)),
            Some(_) => Ok(()),
            None => self.node(Op::Require(fault), &[all], Vec::new()).map(drop),
        }
    }
}
