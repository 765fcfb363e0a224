"""The Python module, with only NumPy and ONNX."""

import gc
import itertools
import os
import shutil
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
from numpy.testing import assert_allclose, assert_array_equal

import tinsmith
from support import DIGITS, REPOSITORY, SEVEN, Array, Classifier, InFolder, onnx_model

NET = Classifier()
SUMS = onnx_model("(float[1,2] x, float[1,2] s) => (float[1,2] y, float[1,2] t) { y = Add(x, s) t = Identity(y) }")
# It goes on for as long as `go` is true.
ENDLESS = onnx_model("""(bool go, float[1] x) => (float[1] y) {
    y = Loop("", go, x) <body = step (int64 i, bool c, float[1] v) => (bool d, float[1] w) {
        d = Identity(c) w = Sin(v)
    }>
}""")


def children() -> list[int]:
    return [int(pid) for path in Path("/proc/self/task").glob("*/children") for pid in path.read_text().split()]


class Running(InFolder):
    def test_a_path_bytes_and_an_onnx_model_give_the_same_outputs(self) -> None:
        onnx.save(NET.onnx, "net.onnx")
        for source in ["net.onnx", NET.onnx.SerializeToString(), NET.onnx]:
            model = tinsmith.load(source)
            assert_allclose(model(NET.samples), NET.scores, atol=1e-5)
        assert_array_equal(model(x=NET.samples[0].tolist()), model(NET.samples)[:1], strict=True)
        self.assertEqual([layer.name for layer in model.layers], ["to_h", "to_r", "to_y"])
        self.assertEqual(model.macs, 32 * 64 + 64 * 8)

    def test_integers_equal_the_recorded_ones(self) -> None:
        folder = REPOSITORY / "tests/fixtures/tflite/network_residual"
        model = tinsmith.load(folder / "model.tflite")
        inputs = np.fromfile(folder / "inputs.bin", np.int8).reshape(-1, *model.inputs[0].shape)
        for given in [inputs, model.inputs[0].real(inputs)]:
            outputs = b"".join(output.tobytes() for sample in zip(*model(given), strict=True) for output in sample)
            self.assertEqual(outputs, (folder / "expected.bin").read_bytes())

    def test_state_carries_over_until_a_reset(self) -> None:
        model = tinsmith.load(SUMS, carry={"t": "s"})
        assert_array_equal(model([[1, 2], [3, 4]]), [[1, 2], [4, 6]])
        assert_array_equal(model([1, 1]), [[5, 7]])
        model.reset()
        assert_array_equal(model([1, 1]), [[1, 1]])
        assert_array_equal(tinsmith.load(SUMS)({"s": [1, 2], "x": [3, 4]}), [[[4, 6]], [[4, 6]]])

    def test_keywords_that_change_the_inputs_reach_a_call(self) -> None:
        graph = "(float[1,3,2] x) => (float[1,1,2] y) { y = ReduceSum(x, axes) }"
        model = tinsmith.load(onnx_model(graph, axes=np.array([1])), hop=1)
        self.assertEqual(model.inputs[0].shape, (1, 1, 2))
        assert_array_equal(model([[1, 10], [2, 20], [3, 30], [4, 40]])[:, 0], [[1, 10], [3, 30], [6, 60], [9, 90]])

    def test_refusals_name_their_cause(self) -> None:
        model = tinsmith.load(DIGITS)
        cases: list[tuple[Callable[[], object], str]] = [
            (lambda: tinsmith.load("missing.onnx"), "missing.onnx"),
            (lambda: tinsmith.load(b"\x1f\x8b\x08\0"), "^model: this is a compressed file"),
            (lambda: tinsmith.load(3), "cannot load a int"),
            (lambda: model(np.zeros(5, np.int8)), r"shape is \[5\]"),
            (lambda: model("seven"), "array of numbers"),
            (lambda: model(SEVEN, SEVEN), "found 2"),
            (lambda: model.build(target="cortex-m9"), "cortex-m9"),
            (lambda: model.build(target="cortex-m3", ram_limt=4), "(?s)--ram-limt.*--ram-limit"),
            (lambda: model.build(target="cortex-m3", name="a b"), "--name"),
            (lambda: model.quantize(SEVEN), "no float layer"),
            (lambda: model.quantize([]), "no samples"),
            (lambda: model.quantize(itertools.repeat(np.zeros(1 << 24))), "256 MiB"),
        ]
        for refused, pattern in cases:
            with self.subTest(pattern), self.assertRaisesRegex(tinsmith.Error, pattern):
                refused()
        with self.assertWarnsRegex(tinsmith.Warning, "clamped") as caught:
            model(np.full(64, 9.0))
        self.assertEqual(caught.filename, __file__)
        self.assertEqual(model(SEVEN).argmax(), 7)

    def test_a_changed_file_is_never_taken_for_the_loaded_model(self) -> None:
        shutil.copy(DIGITS, "net")
        model = tinsmith.load("net")
        Path("net").write_bytes(NET.onnx.SerializeToString())
        with self.assertRaisesRegex(tinsmith.Error, "load it again"):
            model.build(target="cortex-m3")


class Stopping(InFolder):
    def interrupt(self, work: Callable[[], object]) -> None:
        gc.collect()
        before, timer = children(), threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT])
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        with self.assertRaises(KeyboardInterrupt):
            timer.start()
            work()
        self.assertLessEqual(set(children()), set(before))

    def test_ctrl_c_stops_a_run_and_a_command(self) -> None:
        model, x = tinsmith.load(ENDLESS), np.ones(1, np.float32)
        self.interrupt(lambda: model(True, x))
        self.interrupt(lambda: model.verify(board="host", input=(np.array([True]), x)))
        assert_array_equal(model(False, x), x)

    def test_a_crash_is_an_error_and_lost_state_is_not_hidden(self) -> None:
        model = tinsmith.load(SUMS, carry=["t=s"])
        for fatal, pattern in [(signal.SIGSEGV, "internal error"), (signal.SIGKILL, "Killed")]:
            before = children()
            assert_array_equal(model([1, 2]), [[1, 2]])
            (runner,) = set(children()) - set(before)
            os.kill(runner, fatal)
            os.waitid(os.P_PID, runner, os.WEXITED | os.WNOWAIT)
            with self.assertRaisesRegex(tinsmith.Error, pattern):
                model([1, 2])
            with self.assertRaisesRegex(tinsmith.Error, r"call reset\(\)"):
                model([1, 2])
            model.reset()

    def test_a_dropped_model_leaves_no_process_and_no_file(self) -> None:
        gc.collect()
        before = children()
        with mock.patch("tempfile.tempdir", os.getcwd()):
            tinsmith.load(NET.onnx).quantize(NET.samples)(NET.samples[0])
        gc.collect()
        self.assertEqual((children(), os.listdir()), (before, []))

    def test_long_work_shows_progress_in_a_notebook(self) -> None:
        ipython, model = mock.Mock(), tinsmith.load(NET.onnx)
        with mock.patch.dict("sys.modules", IPython=ipython), mock.patch.object(time, "monotonic") as clock:
            clock.side_effect = itertools.count()
            model.quantize(NET.samples)
        shown = [call.args[0]["text/html"] for call in ipython.display.display().update.call_args_list]
        self.assertTrue(any("<progress value=" in text for text in shown), shown)
        self.assertEqual(shown[-1], "")


class Quantizing(InFolder):
    def test_from_a_float_model_to_a_verified_bundle(self) -> None:
        onnx.save(NET.onnx, "net.onnx")
        small = tinsmith.load("net.onnx").quantize(NET.samples)
        bundle = small.build(target="cortex-m4f", name="net", out="build", emit=["graph", "asm"], debug=False)
        self.assertLess(bundle.flash, NET.first.nbytes)
        self.assertTrue(all(file.is_file() for file in bundle.files) and Path("build/net.s").is_file())

        np.save("x.npy", NET.samples)
        (built,) = self.json("build net.onnx --target cortex-m4f --calibrate x.npy -o typed")["bundles"]
        self.assertEqual(Path("typed/libnet.a").read_bytes(), Path("build/libnet.a").read_bytes())
        self.assertEqual((bundle.ram, bundle.flash), (built["ram"]["total"], built["flash"]["total"]))

        x, classes = NET.samples[:20], NET.scores[:20].argmax(1)
        verdict = small.verify(board="mps2-an386", input=x, expect=small(x), labels=classes)
        self.assertTrue(verdict.passed, verdict.failure)
        self.assertAlmostEqual(verdict.accuracy or 0, 100 * np.mean(small(x).argmax(1) == classes))
        wrong = small.verify(board="host", input=x, expect=small(x) + 1)
        self.assertFalse(wrong)
        self.assertIn("differs from --expect", wrong.failure or "")

        profile = small.profile(board="mps2-an386")
        self.assertGreater(profile.cycles or 0, small.macs // 2)
        self.assertEqual([layer.name for layer in profile.layers], ["to_h", "to_r", "to_y"])
        self.assertIn("to_h", profile._repr_html_())

    def test_samples_in_any_form_give_the_same_model(self) -> None:
        model, x = tinsmith.load(NET.onnx), NET.samples[:40]
        expected = model.quantize(x, save_ranges="r.toml")(x)
        np.savetxt("x.csv", x, delimiter=",")
        loader = ([x[at : at + 16], np.zeros(16)] for at in range(0, 40, 16))
        for samples in [{"x": x}, list(x), loader, "x.csv"]:
            assert_array_equal(model.quantize(samples)(x), expected)
        assert_array_equal(tinsmith.load(NET.onnx, ranges="r.toml")(x), expected)

    def test_the_search_aims_at_the_users_metric(self) -> None:
        def closeness(outputs: Array, labels: Array) -> float:
            return -float(np.abs(outputs - labels).max())

        model, x, held_out = tinsmith.load(NET.onnx), NET.samples[:120], (NET.samples[120:], NET.scores[120:])
        plain = model.quantize(x)
        allowed = -closeness(plain(held_out[0]), held_out[1]) / 3
        fine = model.quantize(x, held_out=held_out, metric=closeness, max_drop=allowed)
        assert fine.quantization
        self.assertEqual(fine.quantization.score, closeness(fine(held_out[0]), held_out[1]))
        self.assertGreaterEqual(fine.quantization.score or 0, -allowed * 1.001)
        self.assertFalse(fine.quantization.trials[0].passed)
        with self.assertRaisesRegex(tinsmith.Error, "the best score was"):
            model.quantize(x, held_out=held_out, metric=closeness, max_drop=allowed, precision="int8")

        coarse = model.quantize(x, held_out=[(held_out[0], held_out[1].argmax(1))], max_drop=0.2).quantization
        assert coarse
        self.assertEqual((coarse.float_score, len(coarse.trials)), (1, 1))
        self.assertEqual({layer.precision for layer in coarse.layers}, {"int8"})
        self.assertIn("to_y", [layer.name for layer in coarse.layers])

    def test_labels_and_expected_outputs_follow_the_inputs_of_a_batch(self) -> None:
        model = tinsmith.load(onnx_model("(float[1,3] x) => (float[1,3] y) { y = Neg(x) }"))
        x = NET.samples[:12, :3]
        loader = [(x[at : at + 5], x[at : at + 5].argmin(1)) for at in range(0, 12, 5)]
        # An iterator runs only once, and so stands for a loader that shuffles.
        for data in [loader, iter(loader), [({"x": batch}, labels) for batch, labels in loader]]:
            self.assertEqual(model.verify(board="host", input=data, labels=data).accuracy, 100)
        self.assertEqual(model.verify(board="host", input=x, labels=loader).accuracy, 100)
        for pairs in [[(x, -x)], (x, -x)]:
            self.assertTrue(model.verify(board="host", input=pairs, expect=pairs))
        with self.assertRaisesRegex(tinsmith.Error, "no labels follow"):
            model.verify(board="host", input=x, labels=x)

        sums, a, b = tinsmith.load(SUMS), x[:, :2], x[:, 1:]
        for expect in [(a + b, a + b), [(a, b, a + b, a + b)], [((a, b), {"t": a + b, "y": a + b})]]:
            self.assertTrue(sums.verify(board="host", input=(a, b), expect=expect))
        with self.assertRaisesRegex(tinsmith.Error, "alone or after the inputs"):
            sums.verify(board="host", input=(a, b), expect=[(a, b, a + b)])

    def test_samples_are_not_left_out_as_labels(self) -> None:
        model, x = tinsmith.load(NET.onnx), NET.samples[:32]
        for more in [x * 10, x[:5], x[0, None]]:
            with self.assertRaisesRegex(tinsmith.Error, "left out as labels"):
                model.quantize((x, more))
        for samples in [(x, x), (x, np.arange(32)), (x, NET.scores[:32]), [(x, x + 1)], [x[:9], x[9:]]]:
            quantization = model.quantize(samples).quantization
            self.assertEqual(quantization and quantization.samples, 32)

    def test_one_input_reads_a_list_of_paths_in_order(self) -> None:
        model, x, paths = tinsmith.load(NET.onnx), NET.samples[:12], [f"{12 - at}.npy" for at in range(12)]
        for path, sample in zip(paths, x, strict=True):
            np.save(path, sample)
        small = model.quantize(paths)
        assert_array_equal(small(x), model.quantize(x)(x))
        self.assertTrue(small.verify(board="host", input=paths, expect=small(x)))
        with self.assertRaisesRegex(tinsmith.Error, "cannot read missing"):
            model.quantize([*paths, "missing.npy"])

    def test_the_metric_gets_a_row_for_each_sample(self) -> None:
        x, scores = NET.samples[:4], NET.samples[:4] @ NET.first
        seen: list[tuple[Array, Array]] = []

        def metric(outputs: Array, labels: Array) -> float:
            seen.append((outputs, labels))
            return 1

        for axis in ["", "1,", "2,"]:
            graph = f"(float[{axis}32] x) => (float[{axis}64] y) {{ y = MatMul(x, a) }}"
            model = tinsmith.load(onnx_model(graph, a=NET.first))
            samples = NET.samples[:32].reshape(-1, *model.inputs[0].shape)
            for y in [scores.argmax(1), scores[:, :1], scores]:
                forms = [list(zip(x, y, strict=True)), [(x[:3], y[:3]), (x[3:], y[3:])]]
                for held_out in [[(x[:2], y[:2]), (x[2:], y[2:])]] if axis == "2," else forms:
                    seen.clear()
                    model.quantize(samples, held_out=held_out, metric=metric)
                    assert_allclose(seen[0][0], scores, atol=1e-5, strict=True)
                    assert_array_equal(seen[0][1], y, strict=True)

    def test_the_default_metric_takes_a_label_that_is_beside_the_scores(self) -> None:
        graph = """(float[1,32] x) => (int64[1] label, float[1,64] y) {
            y = MatMul(x, a) label = ArgMax<axis = 1, keepdims = 0>(y)
        }"""
        model, x = tinsmith.load(onnx_model(graph, a=NET.first)), NET.samples[:40]
        quantization = model.quantize(x, held_out=(x, (x @ NET.first).argmax(1)), max_drop=0.2).quantization
        self.assertEqual(quantization and quantization.float_score, 1)

    def test_the_target_or_board_of_quantize_holds_until_a_call_names_another(self) -> None:
        model, x = tinsmith.load(NET.onnx), NET.samples[:40]
        small = model.quantize(x, target="cortex-m3", held_out=(x, NET.scores[:40].argmax(1)), max_drop=0.5)
        self.assertEqual(small.build(out="a").target, "cortex-m3")
        self.assertEqual(small.build(board="mps2-an386").target, "cortex-m4f")
        self.assertTrue(small.verify(board="host", input=x))
        small = model.quantize(x, board="mps2-an385")
        self.assertEqual((small.verify(input=x).board, small.profile().board), ("mps2-an385", "mps2-an385"))
        self.assertEqual(small.build(target="cortex-m0").target, "cortex-m0")

    def test_a_quantized_model_refuses_quantizing_keywords(self) -> None:
        small = tinsmith.load(NET.onnx).quantize(NET.samples)
        for keyword, value in {"min_snr": 80, "precision": "int16x8", "io": "int8", "calibrate": NET.samples}.items():
            with self.assertRaisesRegex(tinsmith.Error, f"quantized already; give {keyword}="):
                small.build(target="cortex-m3", **{keyword: value})
        with self.assertRaisesRegex(tinsmith.Error, "the limit is 80 dB"):
            small.verify(board="host", min_snr=80)

    def test_names_stay_text_in_a_notebook(self) -> None:
        marked = onnx.load_from_string(NET.onnx.SerializeToString())
        for node in marked.graph.node:
            node.name = '"><script>&'
        model = tinsmith.load(marked)
        pages = [model._repr_html_(), model.quantize(NET.samples)._repr_html_()]
        for page in pages:
            self.assertIn("&quot;&gt;&lt;script&gt;&amp;", page)
            self.assertIn("<svg", page)
        self.assertNotIn("<script", "".join(pages) + model.report(target="cortex-m3")._repr_html_())
