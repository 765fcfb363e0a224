"""The command's files of samples. They are written here by NumPy, Pillow and `wave`, as users write them."""

import shutil
import struct
import wave
import zlib
from pathlib import Path

import numpy as np
import onnx
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from support import DIGITS, SEVEN, Array, Classifier, InFolder, onnx_model

ROWS = np.array([[1.5, -2, 3], [4, 0.25, -6], [7, 8, 9.75], [0, 1e-3, 1200]], np.float32)
TEXT = "1.5,-2,3\n4,0.25,-6\n7,8,9.75\n0,1e-3,1200\n"
PIXELS = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)


def save_wav(path: str, levels: Array, width: int = 2) -> None:
    """`levels` has a row of 16-bit values for each instant."""
    wide = (levels.astype("<i4") << 16).view(np.uint8).reshape(-1, 4)
    with wave.open(path, "wb") as file:
        file.setparams((levels.shape[1], width, 16000, 0, "NONE", ""))
        file.writeframes((wide[:, 4 - width :] ^ (128 if width == 1 else 0)).tobytes())


class SampleTest(InFolder):
    def identity(self, tensor: str) -> None:
        onnx.save(onnx_model(f"({tensor} x) => ({tensor} y) {{ y = Identity(x) }}"), "m.onnx")

    def read(self, arguments: str, model: str = "m.onnx", warning: str = "") -> Array:
        """The model's outputs, which for an identity are the samples as they were read."""
        told = self.command(f"run {model} --output y.npy --input {arguments}").stderr
        self.assertTrue(warning in told if warning else not told, told)
        return np.asarray(np.load("y.npy"))


class Tables(SampleTest):
    def test_the_ways_to_save_a_table_give_the_same_numbers(self) -> None:
        self.identity("float[1,3]")
        commas = TEXT.replace(",", ";").replace(".", ",")
        indexed = "".join(f"{at},{line}\n" for at, line in enumerate(TEXT.splitlines()))
        for contents in [
            TEXT.encode(),
            ("Log 7, taken in 2024,,\n\nx,y,z\n" + TEXT.replace("\n", "\n,,\n")).encode("utf-8-sig"),
            ("Maße;;\r\nx;y;z\r\n" + commas.replace("\n", "\r\n")).encode("cp1252"),
            ("x\ty\tz\n" + TEXT.replace(",", "\t")).encode("utf-16"),
            ('"' + commas.replace(";", '","').replace("\n", '"\r"')[:-1]).encode(),
            ("# x y z\n" + TEXT.replace(",", "   ")).encode(),
            f",x,y,z\n{indexed}".encode(),
            f",0,1,2\n{indexed}".encode(),
        ]:
            with self.subTest(contents):
                Path("x.csv").write_bytes(contents)
                assert_array_equal(self.read("x.csv"), ROWS)
        Path("x.csv").write_text("0,1,2\n" + TEXT)
        assert_array_equal(self.read("x.csv", warning="taken for a header"), ROWS)

    def test_lines_make_windows_in_either_layout(self) -> None:
        Path("x.csv").write_text(TEXT)
        self.identity("float[1,2,3]")
        assert_array_equal(self.read("x.csv"), ROWS.reshape(2, 2, 3))
        self.identity("float[1,3,2]")
        assert_array_equal(self.read("x.csv"), ROWS.reshape(2, 2, 3).transpose(0, 2, 1))
        self.identity("float[1,3,3]")
        self.refuses("run m.onnx --input x.csv", "4 lines", "takes 3")

    def test_one_column_with_decimal_commas_needs_a_sign_of_it(self) -> None:
        self.identity("float[1,1]")
        for text in ["level\n1,5\n2,25\n", "1,5\n2\n2,25\n"]:
            Path("x.csv").write_text(text)
            assert_array_equal(self.read("x.csv")[[0, -1]], [[1.5], [2.25]])
        Path("x.csv").write_text("1,5\n2,25\n")
        self.refuses("run m.onnx --input x.csv", "decimal commas")
        self.identity("float[1,2]")
        Path("x.csv").write_text("level\n1,5\n2,25\n")
        self.refuses("run m.onnx --input x.csv", "decimal commas or two columns")

    def test_one_column_from_pandas_neither_gains_nor_loses_a_sample_silently(self) -> None:
        self.identity("float[1,1]")
        Path("x.csv").write_text('level\n1\n""\n4\n')
        self.refuses("run m.onnx --input x.csv", "line 3: a cell is empty")
        Path("x.csv").write_text("0\n0.5\n1.5\n")
        assert_array_equal(self.read("x.csv", warning="if it is a header"), [[0], [0.5], [1.5]])

    def test_a_doubtful_table_is_refused(self) -> None:
        self.identity("float[1,3]")
        for text, phrase in [
            ("1,2,3\n\n4,x,6\n", 'line 3: "x" is not a number'),
            ("1,oops,3\n4,5,6\n", 'line 1: "oops" is not a number'),
            ("x,y,z\n1,NA,\n4,5,6\n", 'line 2: "NA" is not a number'),
            ("1,2,3x1,2,3\n4,5,6\n", 'line 1: "3x1" is not a number'),
            ("x,y,z\n1,2,3\n,,\n4,5,6\n", "line 3: every cell is empty"),
            ("1,,3\n4,5,6\n", "line 1: a cell is empty"),
            ("1,2,3\n4,5,\n", "line 2: it has 2 numbers, but line 1 has 3"),
            ("t,x,y,z\n9,1,2,3\n", "4 numbers (t, x, y, z)"),
            ("1,234\t5\t6\n", "1,234 may have decimals or thousands"),
            ("1.234;5,5;6\n", "both 1.234 and 5,5"),
            ("x,y,z\n", "no line of numbers"),
        ]:
            Path("x.csv").write_text(text)
            self.refuses("run m.onnx --input x.csv", "x.csv", phrase)

    def test_whole_numbers_for_a_quantized_input_must_be_explained(self) -> None:
        shutil.copy(DIGITS, "d.tflite")
        np.save("x.npy", SEVEN)
        expected = self.read("x.npy", "d.tflite")
        np.savetxt("x.csv", SEVEN.reshape(8, 8), delimiter=",")
        self.refuses("run d.tflite --input x.csv", "--whole-numbers")
        assert_array_equal(self.read("x.csv --whole-numbers stored", "d.tflite"), expected)
        np.savetxt("x.csv", (SEVEN.reshape(1, 64) + 128.0) / 255, delimiter=",")
        assert_array_equal(self.read("x.csv", "d.tflite"), expected)


class Sounds(SampleTest):
    LEVELS = np.arange(-6, 6).reshape(6, 2) * 5120

    def test_every_depth_gives_the_same_frames(self) -> None:
        self.identity("float[1,4]")
        for width in [1, 2, 3, 4]:
            save_wav("x.wav", self.LEVELS.reshape(-1, 1), width)
            assert_array_equal(self.read("x.wav"), self.LEVELS.reshape(3, 4) / 32768)
        self.identity("int16[1,5]")
        assert_array_equal(self.read("x.wav", warning="last 2 samples"), self.LEVELS.reshape(-1)[:10].reshape(2, 5))

    def test_valid_bits_are_at_the_top_and_odd_chunks_are_padded(self) -> None:
        self.identity("float[1,4]")
        pcm = bytes.fromhex("0100000000001000800000aa00389b71")
        chunks = {
            b"fmt ": struct.pack("<HHIIHHHHI", 0xFFFE, 1, 16000, 64000, 4, 32, 22, 24, 4) + pcm,
            b"iXML": b"odd",
            b"data": (self.LEVELS << 16).astype("<i4").tobytes(),
        }
        body = b"".join(
            tag + struct.pack("<I", len(data)) + data + bytes(len(data) % 2) for tag, data in chunks.items()
        )
        Path("x.wav").write_bytes(b"RIFF" + struct.pack("<I", len(body) + 4) + b"WAVE" + body)
        assert_array_equal(self.read("x.wav"), self.LEVELS.reshape(3, 4) / 32768)

    def test_channels_must_fit(self) -> None:
        save_wav("x.wav", self.LEVELS)
        frames = self.LEVELS.reshape(2, 3, 2) / 32768
        for tensor, expected in [("float[1,3,2]", frames), ("float[1,2,3]", frames.transpose(0, 2, 1))]:
            self.identity(tensor)
            assert_array_equal(self.read("x.wav"), expected)
        Path("cut.wav").write_bytes(Path("x.wav").read_bytes()[:-4])
        self.refuses("run m.onnx --input cut.wav", "not a whole WAV")
        self.identity("float[1,6]")
        self.refuses("run m.onnx --input x.wav", "2 channels")


class Pictures(SampleTest):
    def test_layouts_and_ranges(self) -> None:
        Image.fromarray(PIXELS).save("x.png")
        self.identity("uint8[1,4,6,3]")
        assert_array_equal(self.read("x.png")[0], PIXELS)
        self.identity("uint8[1,1,4,6]")
        assert_array_equal(self.read("x.png")[0, 0], Image.fromarray(PIXELS).convert("L"))
        self.identity("float[1,3,4,6]")
        self.refuses("run m.onnx --input x.png", "--pixel-range")
        assert_allclose(self.read("x.png --pixel-range -1,1")[0], PIXELS.transpose(2, 0, 1) / 127.5 - 1, atol=1e-7)

    def test_a_quantized_input_gets_its_own_range(self) -> None:
        shutil.copy(DIGITS, "d.tflite")
        np.save("x.npy", SEVEN)
        Image.fromarray((SEVEN.reshape(8, 8).astype(int) + 128).astype(np.uint8)).save("x.png")
        for arguments in ["x.png", "x.png --pixel-range 0,1"]:
            assert_array_equal(self.read(arguments, "d.tflite"), self.read("x.npy", "d.tflite"))

    def test_a_photograph_is_turned_and_resized(self) -> None:
        upright = Image.fromarray(PIXELS).resize((48, 32), Image.Resampling.BICUBIC)
        exif = Image.Exif()
        exif[0x112] = 6
        upright.rotate(90, expand=True).save("x.JPG", exif=exif, quality=100, subsampling=0)
        self.identity("uint8[1,8,12,3]")
        expected = np.asarray(upright.resize((12, 8), Image.Resampling.BILINEAR))
        assert_allclose(self.read("x.JPG")[0].astype(int), expected, atol=3)
        Path("cut.jpg").write_bytes(Path("x.JPG").read_bytes()[:-200])
        self.refuses("run m.onnx --input cut.jpg", "cut short")

    def test_the_limit_holds_after_decoding(self) -> None:
        Image.fromarray(PIXELS).save("x.png")
        png = Path("x.png").read_bytes()
        header = b"IHDR" + struct.pack(">II", 30000, 30000) + png[24:29]
        Path("huge.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
        self.identity("float[1,2048,2048,3]")
        self.refuses("run m.onnx --input huge.png --pixel-range 0,1", "30000 by 30000", "256 MiB")
        Path("many").mkdir()
        for at in range(6):
            shutil.copy("x.png", f"many/{at}.png")
        self.refuses("run m.onnx --input many --pixel-range 0,1", "many: ", "256 MiB")


class Arrays(SampleTest):
    def test_raw_half_and_appended_arrays(self) -> None:
        self.identity("float[1,3]")
        ROWS.tofile("x.bin")
        assert_array_equal(self.read("x.bin"), ROWS)
        np.save("half.npy", ROWS.astype(np.float16))
        assert_array_equal(self.read("half.npy"), ROWS.astype(np.float16))
        with open("appended.npy", "wb") as file:
            for part in [ROWS[0], ROWS[1:3], ROWS[3:]] * 50:
                np.save(file, part)
        assert_array_equal(self.read("appended.npy"), np.tile(ROWS, (50, 1)))
        for name, phrase in [("x.bin", "takes 12"), ("appended.npy", "array 149")]:
            Path(name).write_bytes(Path(name).read_bytes()[:-1])
            self.refuses(f"run m.onnx --input {name}", phrase)

    def test_a_folder_is_read_in_natural_order(self) -> None:
        self.identity("float[1,3]")
        Path("data/z").mkdir(parents=True)
        np.save("data/s10.npy", ROWS[2])
        np.savetxt("data/s9.csv", ROWS[:2], delimiter=",")
        ROWS[3].tofile("data/z/s1.bin")
        Path("data/._s1.npy").write_text("left by macOS")
        Path("data/README.md").write_text("notes")
        assert_array_equal(self.read("data", warning="README.md"), ROWS)

    def test_labels_come_from_subfolders_or_any_file(self) -> None:
        self.identity("float[1,3]")
        for name, rows in [("cat/a", [[9, 0, 0], [0, 9, 0]]), ("dog/a", [[0, 9, 0]]), ("owl/a", [[0, 0, 9]])]:
            Path("data", name).parent.mkdir(parents=True)
            np.save(f"data/{name}.npy", np.array(rows, np.float32))
        Path("labels.csv").write_text("label\n0\n0\n1\n2\n")
        np.array([0, 0, 1, 2], np.int32).tofile("labels.bin")
        for labels in ["data", "labels.csv", "labels.bin"]:
            accuracy = self.json(f"verify m.onnx --board host --input data --expect data --labels {labels}")["accuracy"]
            self.assertEqual((accuracy["correct"], accuracy["total"]), (3, 4))
        shutil.rmtree("data/dog")
        self.refuses("verify m.onnx --board host --input data --labels data", "2 subfolders", "3 classes")

    def test_a_project_is_rebuilt_when_its_folder_of_samples_changes(self) -> None:
        net = Classifier()
        onnx.save(net.onnx, "m.onnx")
        Path("data").mkdir()
        np.savetxt("data/1.csv", net.samples[:20], delimiter=";")
        Path("tinsmith.toml").write_text("target = 'cortex-m3'\n[models.m]\npath = 'm.onnx'\ncalibrate = ['data']")
        self.assertEqual(self.json("build")["bundles"][0]["quantized"]["samples"], 20)
        self.assertTrue(self.json("build")["bundles"][0]["up_to_date"])
        np.save("data/2.npy", net.samples[20:30])
        self.assertEqual(self.json("build")["bundles"][0]["quantized"]["samples"], 30)
        self.assertIn("data/2.npy", Path("build/cortex-m3/m.d").read_text())


class Outputs(SampleTest):
    def test_each_format_holds_all_the_outputs(self) -> None:
        graph = "(float[1,3] x) => (float16[1,3] a, int64[1,1] b) { a = Cast<to=10>(x) b = ArgMax<axis=1>(x) }"
        onnx.save(onnx_model(graph), "m.onnx")
        np.save("x.npy", ROWS)
        halves, classes = ROWS.astype(np.float16), ROWS.argmax(1)[:, None]
        self.assertEqual(self.json("run m.onnx --input x.npy --output y.npz")["output"]["samples"], 4)
        with np.load("y.npz") as archive:
            assert_array_equal(archive["a"], halves, strict=True)
            assert_array_equal(archive["b"], classes, strict=True)
        self.command("run m.onnx --input x.npy --output y.csv")
        assert_array_equal(np.loadtxt("y.csv", np.float32, delimiter=",", skiprows=1), np.hstack([halves, classes]))
        self.refuses("run m.onnx --input x.npy --output y.npy", "2 outputs")
        self.refuses("run m.onnx --input x.npy --output y.txt", ".npy, .npz or .csv")

    def test_no_file_of_the_users_is_replaced(self) -> None:
        self.identity("float[1,3]")
        for name in ["x.csv", "mine.csv"]:
            Path(name).write_text(TEXT)
        self.refuses("run m.onnx --input x.csv --output x.csv", "it is an input")
        self.refuses("run m.onnx --input x.csv --output mine.csv", "did not write it")
        self.command("run m.onnx --input x.csv --output y.csv")
        self.assertTrue(self.json("verify m.onnx --board host --input x.csv --expect y.csv --tolerance 0")["passed"])
        Path("y.csv").write_text("edited")
        self.refuses("run m.onnx --input x.csv --output y.csv", "will not replace")
        self.assertEqual([Path(name).read_text() for name in ["x.csv", "mine.csv", "y.csv"]], [TEXT, TEXT, "edited"])
