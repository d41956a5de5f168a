"""Writes settings.gguf with the `gguf` package: every type of setting, an unusual alignment and a few small tensors.

build/venv has what it needs.
"""

from pathlib import Path

import gguf
import numpy as np


def main() -> None:
    writer = gguf.GGUFWriter(Path(__file__).with_name("settings.gguf"), "sd1")
    writer.add_custom_alignment(64)
    for bits in (8, 16, 32, 64):
        getattr(writer, f"add_uint{bits}")(f"u{bits}", 2**bits - 1)
        getattr(writer, f"add_int{bits}")(f"i{bits}", -(2 ** (bits - 1)))
    writer.add_float32("f32", 0.1)
    writer.add_float64("f64", 0.1)
    writer.add_bool("bool", True)
    writer.add_string("text", "вес")
    writer.add_array("numbers", [1, 2, 3])
    writer.add_array("lists", [["a", "bc"], ["d"]])
    writer.add_array("comfy.gguf.orig_shape.filter", [4, 4, 2, 2])

    # A block whose largest number is 127 holds whole numbers exactly.
    q8 = gguf.GGMLQuantizationType.Q8_0
    numbers = np.array([[127, *range(1, 32)], [-127, *range(33, 64)]], dtype=np.float32)
    writer.add_tensor("filter", gguf.quantize(numbers, q8), raw_dtype=q8)
    writer.add_tensor("matrix", np.arange(6, dtype=np.float16).reshape(2, 3))
    writer.add_tensor("position_ids", np.arange(3, dtype=np.int64))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
