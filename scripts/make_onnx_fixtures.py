#!/usr/bin/env python3
"""Writes small ONNX models that cover temper-graph's operators, each with onnxruntime's answers."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from safetensors.numpy import save_file

FILE = Path(__file__).parent.parent / "crates/temper-graph/tests/fixtures/operators.safetensors"

# A case is an opset, the shape of `x`, and nodes that end in `y`. In them, W[2,3] is a random
# weight of that shape and P[2,3] a positive one. I[1,2] and F[1,2] are lists of whole numbers and
# of floats, and I(1) and F(1) are scalars.
CASES: dict[str, tuple[int, list[int], str]] = {
    "winograd_block": (
        17,
        [1, 16, 6, 5],
        """a = Conv <pads=[1,1,1,1]> (x, W[16,16,3,3], W[16])
        b = BatchNormalization (a, W[16], W[16], W[16], P[16])  c = Add (b, x)  y = Relu (c)""",
    ),
    "strided_conv": (11, [1, 3, 9, 8], "y = Conv <pads=[2,2,2,2], strides=[2,2]> (x, W[5,3,5,5])"),
    "uneven_conv": (
        11,
        [1, 2, 9, 8],
        "y = Conv <pads=[0,2,1,1], strides=[2,1], dilations=[2,1]> (x, W[3,2,2,3])",
    ),
    "grouped_conv": (
        17,
        [1, 36, 3, 3],
        "y = Conv <group=9, pads=[1,1,1,1]> (x, W[36,4,2,2], W[36])",
    ),
    "depthwise_conv": (
        17,
        [1, 3, 6, 7],
        """a = Conv <group=3, pads=[1,1,1,1], strides=[2,2]> (x, W[129,1,3,3], W[129])
        y = Conv <group=129, pads=[1,1,1,1]> (a, W[129,1,2,3])""",
    ),
    "conv_along_one_axis": (
        17,
        [1, 2, 9],
        "y = Conv <pads=[1,1], strides=[2]> (x, W[4,2,3], W[4])",
    ),
    "keras": (
        13,
        [1, 8, 8, 3],
        """a = Transpose <perm=[0,3,1,2]> (x)
        b = Conv <auto_pad="SAME_UPPER", strides=[2,2]> (a, W[4,3,3,3], W[4])
        c = Transpose <perm=[0,2,3,1]> (b)  d = Reshape (c, I[-1,64])
        e = MatMul (d, W[64,3])  f = Add (e, W[3])  y = Softmax (f)""",
    ),
    "pooling": (
        17,
        [1, 2, 11, 9],
        """a = MaxPool <kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]> (x)
        b = AveragePool <kernel_shape=[3,2], pads=[1,0,1,1]> (a)
        c = AveragePool <kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1> (b)
        y = MaxPool <kernel_shape=[3,2], strides=[2,2], ceil_mode=1> (c)""",
    ),
    "squeeze_and_excite": (
        17,
        [1, 4, 3, 3],
        """a = GlobalAveragePool (x)  b = Conv (a, W[4,4,1,1], W[4])
        c = HardSigmoid <alpha=0.9> (b)  d = Mul (x, c)  e = Sigmoid (d)  f = Mul (e, d)
        g = GlobalMaxPool (f)  h = Flatten (g)
        y = Gemm <transB=1, alpha=2.0, beta=0.5> (h, W[3,4], W[3])""",
    ),
    "activations": (
        20,
        [1, 12],
        """s = Mul (x, F(4))  a = LeakyRelu <alpha=0.2> (s)  b = Elu (s)  c = Selu (s)
        d = Celu <alpha=2.0> (s)  e = HardSwish (s)  f = Tanh (s)  g = Erf (s)  h = Gelu (s)
        i = Gelu <approximate="tanh"> (s)  j = Softplus (s)  k = Softsign (s)  l = Mish (s)
        m = PRelu (s, W[12])  n = Clip (s, F(-1), F(2))  o = LogSoftmax (s)
        y = Concat <axis=1> (a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)""",
    ),
    "arithmetic": (
        17,
        [1, 2, 5],
        """e = Exp (x)  a = Abs (x)  b = Neg (x)  p = Add (e, a)  c = Log (p)  d = Sqrt (p)
        f = Reciprocal (p)  g = Pow (x, F(3))  h = Pow (p, F(-1.5))  i = Sin (x)
        j = Cos (x)  k = Div (x, p)  l = Sub (W[5], x)  m = Max (x, W[2,5])
        n = Min (x, W[2,1])  o = Mean (x, e, a)  q = Sum (x, x)  r = Pow (P[5], x)
        y = Concat <axis=-1> (b, c, d, f, g, h, i, j, k, l, m, n, o, q, r)""",
    ),
    "logic": (
        17,
        [1, 9],
        """s = Mul (x, F(3))  a = Less (x, F(0.3))  b = Greater (x, F(-0.5))  c = And (a, b)
        d = Not (c)  e = Floor (s)  f = Round (s)  g = Equal (e, f)  h = Or (d, g)
        i = Ceil (s)  j = Where (h, s, i)  k = Cast <to=7> (s)  l = Cast <to=1> (k)
        m = LessOrEqual (l, e)  n = GreaterOrEqual (l, i)  o = CastLike (m, x)
        p = Cast <to=1> (n)  q = Mod <fmod=1> (s, F(2))  y = Concat <axis=1> (j, l, o, p, q)""",
    ),
    "norms": (
        23,
        [1, 4, 3, 3],
        """a = InstanceNormalization (x, W[4], W[4])
        b = GroupNormalization <num_groups=2> (x, W[4], W[4])
        c = LayerNormalization <axis=2> (x, W[3,3], W[3,3])  d = LRN <size=3, alpha=2.0> (x)
        e = RMSNormalization (x, W[3])  y = Concat <axis=1> (a, b, c, d, e)""",
    ),
    "reductions": (
        18,
        [1, 3, 4, 3],
        """a = ReduceMean <keepdims=0> (x, I[-1,-2])  b = ReduceSum <keepdims=0> (x, I[1,2])
        c = ReduceMax <keepdims=0> (x, I[2,3])  d = ReduceMin <keepdims=0> (x, I[1,2])
        e = ReduceL2 <keepdims=0> (x, I[2,1])  f = ReduceSumSquare <keepdims=0> (x, I[2,3])
        y = Concat <axis=1> (a, b, c, d, e, f)""",
    ),
    "old_layer_norm": (
        9,
        [1, 3, 6],
        """m = ReduceMean <axes=[-1]> (x)  a = Sub (x, m)  b = Pow (a, F(2))
        v = ReduceMean <axes=[-1]> (b)  c = Add (v, F(0.001))  d = Sqrt (c)  e = Div (a, d)
        f = Slice <starts=[1], ends=[9], axes=[1]> (e)
        g = Pad <pads=[0,1,0,0,0,2], value=0.5> (f)  h = Clip <min=-1.0, max=1.0> (g)
        i = Unsqueeze <axes=[1]> (h)  j = Softmax <axis=1> (i)  y = Squeeze <axes=[1]> (j)""",
    ),
    "transformer": (
        17,
        [1, 17, 18],
        """t = Expand (W[1,1,18], I[1,1,1])  a = Concat <axis=1> (t, x)
        b = LayerNormalization (a, W[18], W[18])  c = MatMul (b, W[18,24])
        d = Reshape (c, I[1,18,3,2,4])  e = Transpose <perm=[2,0,3,1,4]> (d)
        q, k, v = Split <axis=0> (e)  f = Transpose <perm=[0,1,2,4,3]> (k)
        g = MatMul (q, f)  h = Softmax (g)  i = MatMul (h, v)  j = Squeeze (i, I[0])
        l = Gather <axis=2> (j, I(0))  m = Transpose <perm=[0,2,1]> (b)  n = Flatten (m)
        o = Flatten (l)  p = Dropout (o)  r = Identity (p)  y = Concat <axis=1> (n, r)""",
    ),
    "attention": (
        23,
        [1, 5, 8],
        "k = Tanh (x)  y = Attention <q_num_heads=2, kv_num_heads=2> (x, k, x, W[5,5])",
    ),
    "shape_arithmetic": (
        17,
        [1, 3, 4],
        """s = Shape (x)  n = Gather (s, I[0])  z = Size (x)  h = Div (z, I[5])
        m = Mod (h, I[3])  t = Concat <axis=0> (n, m, I[-1])  a = Reshape (x, t)
        o = ConstantOfShape <value=float[1] {2}> (I[6])  r = Range (F(0), F(3), F(0.5))
        c = Constant <value_float=0.25> ()  u = Sum (o, r, c)  y = Mul (a, u)""",
    ),
    "moves": (
        19,
        [1, 4, 5],
        """a = Slice (x, I[-1,1], I[-99,4], I[1,2], I[-2,1])  b = Tile (a, I[1,2,1])
        c = Pad <mode="reflect"> (b, I[0,2,1,0,1,0])
        d = Pad <mode="edge"> (c, I[0,-1,0,0,0,2])  e = Gather <axis=2> (d, I[5,0,0,-2])
        i = Reshape (I[0,1,0,4], I[2,2])  f = ScatterND (e, i, W[2,4])
        g = MatMul (W[2,6], f)  y = MatMul (g, W[4])""",
    ),
    "resize": (
        18,
        [1, 2, 4, 5],
        """a = Resize <mode="nearest"> (x, "", F[1,1,2,1.5])
        b = Resize <mode="linear"> (a, "", "", I[1,2,5,9])
        c = Resize <mode="cubic", coordinate_transformation_mode="align_corners">
            (b, "", "", I[1,2,7,8])
        y = Resize <mode="linear", antialias=1, exclude_outside=1> (c, "", "", I[1,2,3,4])""",
    ),
    "class_token": (
        20,
        [1, 5, 4],
        """a = Tanh (x)  b = LayerNormalization (a, W[4], W[4])  c = MatMul (b, W[4,6])
        d = Gelu (c)  e = MatMul (d, W[6,4])  f = Add (a, e)  g = Add (f, W[5,4])
        h = Gather <axis=1> (g, I(3))  m = ReduceMean <keepdims=0> (a, I[1])  y = Add (h, m)""",
    ),
    "upsample": (9, [1, 1, 2, 3], "y = Upsample (x, F[1,1,2,2])"),
    "fixed_batch": (17, [2, 2, 3], "a = Reshape (x, I[2,6])  y = Gemm (a, W[6,2])"),
}
CONSTANT = re.compile(r"\b([WPIF])([\[(])([-\d.,]+)[\])]")


def model_of(opset: int, shape: list[int], nodes: str, generator: np.random.Generator) -> bytes:
    constants: list[onnx.TensorProto] = []

    def named(match: re.Match[str]) -> str:
        kind, bracket, text = match.groups()
        numbers = np.array(text.split(","), dtype=np.float32 if kind == "F" else np.int64)
        if kind in "WP":
            numbers = generator.uniform(0.5 if kind == "P" else -1, 1, numbers.tolist()).astype(
                np.float32
            )
        name = f"constant{len(constants)}"
        constants.append(
            onnx.numpy_helper.from_array(numbers.reshape(()) if bracket == "(" else numbers, name)
        )
        return name

    body = CONSTANT.sub(named, nodes)
    header = f'<ir_version: 9, opset_import: ["": {opset}]> case (float{shape} x) => (float[] y)'
    model = onnx.parser.parse_model(f"{header} {{ {body} }}")
    model.graph.initializer.extend(constants)
    return bytes(model.SerializeToString())


def main() -> None:
    generator = np.random.default_rng(0)
    arrays: dict[str, np.ndarray] = {}
    for name, (opset, shape, nodes) in CASES.items():
        model = model_of(opset, shape, nodes, generator)
        session = onnxruntime.InferenceSession(model)
        batches = generator.uniform(-1, 1, [3, *shape]).astype(np.float32)
        outputs = np.stack([session.run(None, {"x": batch})[0] for batch in batches])
        arrays[f"{name}.model"] = np.frombuffer(model, np.uint8)
        arrays[f"{name}.inputs"] = batches.reshape(-1, *shape[1:])[:3]
        arrays[f"{name}.outputs"] = outputs.reshape(3 * shape[0], -1)[:3]
    save_file(arrays, FILE)


if __name__ == "__main__":
    main()
