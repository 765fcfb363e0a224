"""The exporters and the notebook. The frameworks are too large for scripts/test, so scripts/check-wheel runs these."""

import importlib
import os
import unittest

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import tinsmith
from support import REPOSITORY, InFolder

X = np.random.default_rng(0).normal(size=(60, 6)).astype(np.float32)


@unittest.skipUnless(os.environ.get("TINSMITH_TEST_FRAMEWORKS"), "scripts/check-wheel installs the frameworks")
class Frameworks(InFolder):
    def test_pytorch(self) -> None:
        torch = importlib.import_module("torch")
        module = torch.nn.Sequential()
        module.add_module("encoder", torch.nn.Linear(6, 40))
        module.add_module("noise", torch.nn.Dropout())
        module.add_module("head", torch.nn.Linear(40, 3))
        model = tinsmith.load(module, example=X[:1])
        self.assertTrue(module.noise.training)
        self.assertEqual([layer.name for layer in model.layers], ["encoder", "head"])
        expected = module.eval()(torch.tensor(X)).detach().numpy()
        assert_allclose(model(torch.tensor(X, requires_grad=True)), expected, atol=1e-5)

        data = torch.utils.data.TensorDataset(torch.tensor(X), torch.tensor(expected.argmax(1)))
        small = model.quantize(torch.utils.data.DataLoader(data, batch_size=16, num_workers=1))
        assert_array_equal(small(X), model.quantize(X)(X))

        torch.export.save(torch.export.export(module, (torch.tensor(X[:1]),)), "net.pt2")
        assert_allclose(tinsmith.load("net.pt2")(X), expected, atol=1e-5)
        with self.assertRaisesRegex(tinsmith.Error, "example="):
            tinsmith.load(module)
        with self.assertRaisesRegex(tinsmith.Error, "PyTorch could not export"):
            tinsmith.load(module, example=X[:1, :2])

    def test_keras(self) -> None:
        keras = importlib.import_module("keras")
        layers = [keras.Input((6,)), keras.layers.Dense(8, activation="relu"), keras.layers.Dense(3)]
        net = keras.Sequential(layers)
        net.save("net.keras")
        for model in [tinsmith.load(net, example=X[:1]), tinsmith.load("net.keras")]:
            assert_allclose(model(X), net.predict(X, verbose=0), atol=1e-5)

        left, right = keras.Input((6,), name="z"), keras.Input((6,), name="a")
        outputs = [keras.layers.Subtract()([left, right]), *(keras.layers.Rescaling(n)(left) for n in range(2, 13))]
        pair = tinsmith.load(keras.Model([left, right], outputs))
        self.assertEqual([port.name for port in pair.inputs], ["z", "a"])
        assert_allclose(pair(X, X[::-1]), [X - X[::-1], *(X * n for n in range(2, 13))], atol=1e-5)

    def test_scikit_learn(self) -> None:
        networks, linear, pipeline, scaling = (
            importlib.import_module(f"sklearn.{name}")
            for name in ["neural_network", "linear_model", "pipeline", "preprocessing"]
        )
        network = networks.MLPClassifier((8,), solver="lbfgs", random_state=0)
        scaled = pipeline.make_pipeline(scaling.StandardScaler(), linear.LogisticRegression())
        for estimator, count in [(network, 3), (scaled, 3), (scaled, 2)]:
            estimator.fit(X, 5 * X[:, :count].argmax(1))
            labels, probabilities = tinsmith.load(estimator, example=X[0])(X)
            assert_array_equal(labels, estimator.predict(X))
            assert_allclose(probabilities, estimator.predict_proba(X), atol=1e-4)
        quantization = tinsmith.load(scaled, example=X).quantize(X, held_out=(X, scaled.predict(X))).quantization
        self.assertEqual(quantization and quantization.float_score, 1)

        discriminant = importlib.import_module("sklearn.discriminant_analysis").LinearDiscriminantAnalysis()
        discriminant.fit(X, X[:, :2].argmax(1))
        sure = np.abs(discriminant.predict_proba(X)[:, 0] - 0.001).argmin()
        for example in [X, X[sure]]:
            with self.assertRaisesRegex(tinsmith.Error, "exports this LinearDiscriminantAnalysis wrongly"):
                tinsmith.load(discriminant, example=example)

    def test_the_notebook_ends_with_a_verified_bundle(self) -> None:
        notebook = importlib.import_module("nbformat").read(REPOSITORY / "examples/notebook/digits.ipynb", as_version=4)
        importlib.import_module("nbclient").execute(notebook, cwd=os.getcwd(), timeout=900)
        shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
        self.assertGreaterEqual(sum("<svg" in data.get("text/html", "") for data in shown), 4)
        self.assertTrue(any("passed=True" in data.get("text/plain", "") for data in shown))
        self.assertTrue(os.path.isfile("build/libdigits.a"))
