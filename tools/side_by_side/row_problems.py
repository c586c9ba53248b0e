"""What models ask of top_k, cross_entropy and group_norm."""

from problems import Request, call, tensor

VOCABULARY = 128256


def top_k(dtype: str, shape: list[int], k: int, axis: int = -1) -> Request:
    return call("top_k", tensor(dtype, shape), k=k, axis=axis)


def losses(dtype: str, rows: int) -> list[Request]:
    inputs = tensor(dtype, [rows, VOCABULARY]), tensor("int64", [rows], low=0, high=VOCABULARY)
    return [
        call("cross_entropy", *inputs),
        call("cross_entropy_backward", tensor(dtype, [rows]), *inputs),
    ]


def normed_silu(layout: str, batch: int, channels: int, side: int) -> Request:
    shape = [batch, channels, side, side] if layout == "nchw" else [batch, side, side, channels]
    each_channel = tensor("float16", [channels])
    attrs = {"groups": 32, "layout": layout}
    return {
        "id": f"group_norm+silu {layout} {shape}",
        "inputs": {"x": tensor("float16", shape), "weight": each_channel, "bias": each_channel},
        "ops": [
            {
                "op": "group_norm",
                "inputs": ["x", "weight", "bias"],
                "attrs": attrs,
                "outputs": ["n"],
            },
            {"op": "silu", "inputs": ["n"], "outputs": ["y"]},
        ],
    }


def row_problems() -> list[Request]:
    # Stable Diffusion's U-Net, and then its VAE.
    images = [(2, 320, 64), (16, 320, 64), (16, 640, 32), (2, 1280, 8), (16, 1280, 16)]
    images += [(8, 1920, 32)]
    images += [(1, 512, 64), (16, 512, 64), (4, 512, 128), (1, 256, 256), (4, 128, 512)]
    return [
        top_k("float32", [1, VOCABULARY], 50),
        top_k("float32", [64, VOCABULARY], 50),
        top_k("float32", [16384, 256], 8),
        top_k("float32", [1024, 65536], 1024),
        top_k("bfloat16", [64, VOCABULARY], 50),
        top_k("bfloat16", [1024, 65536], 1024),
        top_k("float32", [8192, 2048], 32, 0),
        top_k("float32", [64, VOCABULARY], 5000),
        top_k("float32", [4096, 4096], 4096),
        *losses("bfloat16", 2048),
        *losses("float32", 2048),
        *(normed_silu(layout, *image) for layout in ("nchw", "nhwc") for image in images),
    ]
