"""Makes a model's file of an object, with its framework's own exporter. A framework is imported only when it is met."""

import ast
import contextlib
import importlib
import io
import sys
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ._errors import Error
from ._samples import Array, as_array

# An object of a framework that need not be installed.
Untyped: TypeAlias = Any

SAVED_ENDS = (".pt2", ".keras")

# For these `ai.onnx.ml` operators, which Tinsmith lacks, the exporter has a spelling in standard ones.
AVOIDED_OPERATORS = {"LinearClassifier", "LinearRegressor", "Normalizer", "Scaler"}

# An estimator is compared with its export on so many rows. The tolerance leaves room for float32's rounding.
CHECKED_ROWS = 100
TOLERANCE = 0.01

# What each exporter needs, as an extra of this package.
EXTRAS = {"PyTorch": "torch", "Keras": "keras", "scikit-learn": "sklearn"}


def export(source: Untyped, example: object, folder: Path) -> Path:
    """Returns the file that it wrote into `folder`. A path must have one of `SAVED_ENDS`."""
    path = folder / (source.name if isinstance(source, Path) else "model")
    if isinstance(source, bytes | bytearray | memoryview) or _is(source, "onnx", "ModelProto"):
        if example is not None:
            raise Error("example= is for a framework's model; fix an open size with dim=")
        path.write_bytes(source.SerializeToString() if hasattr(source, "SerializeToString") else source)
        return path
    framework, exporter = _exporter(source)
    try:
        return exporter(source, example, path)
    except ImportError as error:
        advice = f"`pip install 'tinsmith[{EXTRAS[framework]}]'` has what its usual exporter needs"
        raise Error(f"cannot export from {framework}: {error}; {advice}") from error
    except Error:
        raise
    except Exception as error:
        raise Error(f"{framework} could not export the model: {error}") from error


def _exporter(source: object) -> tuple[str, Callable[[Untyped, object, Path], Path]]:
    end = source.suffix.lower() if isinstance(source, Path) else None
    # With PyTorch as its backend, a Keras model is a PyTorch module too.
    if end == ".keras" or _is(source, "keras", "Model"):
        return "Keras", _from_keras
    if end == ".pt2" or _is(source, "torch.nn", "Module") or _is(source, "torch.export", "ExportedProgram"):
        return "PyTorch", _from_torch
    if is_estimator(source):
        return "scikit-learn", _from_sklearn
    raise Error(
        f"cannot load a {type(source).__name__}; give a path, bytes, an ONNX model, a PyTorch module, a Keras model or "
        "a scikit-learn estimator"
    )


def _is(source: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(source, getattr(sys.modules[module], name))


def _example_array(example: object) -> Array:
    """NumPy's default is float64, which no network here takes."""
    array = as_array(example)
    return array.astype(np.float32) if array.dtype == np.float64 else array


def _from_torch(source: Untyped, example: object, path: Path) -> Path:
    torch = importlib.import_module("torch")
    source = torch.export.load(source) if isinstance(source, Path) else source
    modules = list(source.modules()) if isinstance(source, torch.nn.Module) else []
    if modules and example is None:
        raise Error("a PyTorch module needs example=, which is one input with its batch axis")

    def tensor(value: object) -> object:
        return torch.tensor(_example_array(value)) if isinstance(value, np.ndarray) else value

    named = {name: tensor(value) for name, value in example.items()} if isinstance(example, Mapping) else None
    given = () if named or example is None else example if isinstance(example, tuple | list) else (example,)
    modes = [module.training for module in modules]
    try:
        if modules:
            source.eval()
        program = torch.onnx.export(source, tuple(map(tensor, given)), kwargs=named, dynamo=True, verbose=False)
    finally:
        for module, mode in zip(modules, modes, strict=True):
            module.training = mode

    exported = program.model_proto
    for node in exported.graph.node:
        # The scopes are the modules around the node, from the root, and then the operator.
        notes = {note.key: note.value for note in node.metadata_props}
        scopes = ast.literal_eval(notes.get("pkg.torch.onnx.name_scopes", "[]"))
        node.name = scopes[-2] if len(scopes) > 2 else node.name
    path = path.with_suffix(".onnx")
    path.write_bytes(exported.SerializeToString())
    return path


def _from_keras(source: Untyped, example: object, path: Path) -> Path:
    keras = importlib.import_module("keras")
    model = keras.saving.load_model(source, compile=False) if isinstance(source, Path) else source
    if not model.built:
        raise Error("this Keras model has not been built, so it has no weights")
    declared = getattr(model, "inputs", None) or []
    if example is None and (not declared or any(None in each.shape[1:] for each in declared)):
        raise Error("this Keras model leaves its sizes open, so it needs example=: one input with its batch axis")
    if example is None:
        example = declared[0] if isinstance(model, keras.Sequential) else model.input
    example = list(example) if isinstance(example, tuple) else example
    given = [it if keras.backend.is_keras_tensor(it) else _example_array(it) for it in keras.tree.flatten(example)]
    names = sorted(example) if isinstance(example, Mapping) else [each.name for each in declared]
    names = names if len(names) == len(given) else [f"input_{at}" for at in range(len(given))]
    specifications = [
        keras.InputSpec(shape=[size or 1 for size in each.shape], dtype=str(each.dtype), name=name)
        for each, name in zip(given, names, strict=True)
    ]
    signature = [keras.tree.pack_sequence_as(example, specifications)]
    form, end = ("litert", ".tflite") if keras.backend.backend() == "tensorflow" else ("onnx", ".onnx")
    path = path.with_suffix(end)
    # The converter prints the model's signature, whatever `verbose` says.
    with contextlib.redirect_stdout(io.StringIO()):
        model.export(str(path), format=form, verbose=False, input_signature=signature)
    if form == "litert":
        _restore_ports(path, names)
    return path


def _restore_ports(path: Path, input_names: list[str]) -> None:
    """TFLite's converter shuffles and renames the ports. Only the file's signature says which is which."""
    files = importlib.import_module("tensorflow.lite.tools.flatbuffer_utils")
    model = files.read_model(str(path))
    (signature,) = model.signatureDefs
    graph = model.subgraphs[signature.subgraphIndex]
    inputs, outputs = (
        {port.name.decode(): port.tensorIndex for port in ports} for ports in (signature.inputs, signature.outputs)
    )
    # A list of outputs is numbered, and Keras orders a dict of them by its keys.
    numbered = [f"output_{at}" for at in range(len(outputs))]
    output_names = numbered if set(numbered) == set(outputs) else sorted(outputs)
    if len(inputs) == 1:
        inputs = dict(zip(input_names, inputs.values(), strict=True))
    if set(inputs) != set(input_names):
        raise Error(f"the converter renamed the inputs {input_names} to {list(inputs)}; give them plain names")
    graph.inputs, graph.outputs = [inputs[name] for name in input_names], [outputs[name] for name in output_names]
    for name, tensor in [*outputs.items(), *inputs.items()]:
        graph.tensors[tensor].name = name
    files.write_model(model, str(path))


def _from_sklearn(source: Untyped, example: object, path: Path) -> Path:
    if example is None:
        raise Error("a scikit-learn estimator needs example=, which is a row of features")
    features = np.atleast_2d(as_array(example)).shape[1:]
    row = importlib.import_module("skl2onnx.common.data_types").FloatTensorType([1, *features])
    # By default a classifier's probabilities are a list of dicts, which is no tensor.
    options = (
        {"zipmap": False}
        if sys.modules["sklearn.base"].is_classifier(source) and hasattr(source, "predict_proba")
        else None
    )
    exported = importlib.import_module("skl2onnx").to_onnx(
        source, initial_types=[("X", row)], options=options, black_op=AVOIDED_OPERATORS
    )
    _gather_classes(exported.graph)
    path = path.with_suffix(".onnx")
    path.write_bytes(exported.SerializeToString())
    return path


def is_estimator(source: object) -> bool:
    return _is(source, "sklearn.base", "BaseEstimator")


def check_estimator(source: Untyped, example: Untyped, exported: Callable[[Array], Untyped]) -> None:
    """Refuses an export that computes something else, which `skl2onnx` makes of some estimators."""
    base = sys.modules["sklearn.base"]
    predicts = base.is_classifier(source) or base.is_regressor(source)
    method = next((it for it in ("predict_proba", "predict" if predicts else "transform") if hasattr(source, it)), None)
    if method is None:
        return
    rows = np.atleast_2d(as_array(example))[:CHECKED_ROWS]
    try:
        # An estimator that was fitted on a table warns that the rows have no column names.
        with warnings.catch_warnings(action="ignore"):
            result = getattr(source, method)(example.iloc[:CHECKED_ROWS] if _is_table(example) else rows)
    except Exception as error:
        raise Error(f"the estimator's {method}() fails on example=: {error}") from error
    expected = as_array(result.toarray() if hasattr(result, "toarray") else result).astype(np.float64).ravel()
    outputs = exported(rows)
    alike = [it.ravel() for it in (outputs if isinstance(outputs, tuple) else [outputs]) if it.size == expected.size]
    allowed = TOLERANCE * np.abs(expected[np.isfinite(expected)]).max(initial=1)
    if method == "predict_proba":
        # Where the estimator is sure, only the small probabilities show a fault.
        allowed = np.fmin(allowed, 1e-5 + expected / 10)
    if alike and not any(_is_within(it, expected, allowed) for it in alike):
        distance = np.abs(alike[-1] - expected).max()
        raise Error(
            f"skl2onnx exports this {type(source).__name__} wrongly: on example=, the result is {distance:.3g} away "
            f"from that of {method}()"
        )


def _is_within(found: Array, expected: Array, allowed: Array) -> bool:
    return bool(np.all((np.abs(found - expected) <= allowed) | ~np.isfinite(expected)))


def _is_table(value: object) -> bool:
    return _is(value, "pandas", "DataFrame")


def _gather_classes(graph: Untyped) -> None:
    """Respells the look-up of a classifier's label, for which the exporter always takes an `ai.onnx.ml` operator."""
    onnx = importlib.import_module("onnx")
    lists = {constant.name for constant in graph.initializer if len(constant.dims) == 1}
    for at, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "ArrayFeatureExtractor" and node.input[0] in lists:
            row = onnx.helper.make_node("Flatten", [node.input[1]], [f"{node.output[0]}_indices"], axis=0)
            node.op_type, node.domain, node.input[1] = "Gather", "", row.output[0]
            # The exporter may take the label through float64 on its way to int64.
            for cast in (it for it in graph.node if it.op_type == "Cast" and it.input[0] == node.output[0]):
                if cast.attribute[0].i == onnx.TensorProto.DOUBLE:
                    cast.attribute[0].i = onnx.TensorProto.INT64
            graph.node.insert(at, row)
