"""Operators over indices and segments, unfolding, and the sparse updates, in NumPy."""

import itertools

import numpy as np

from catalogue.movement import moved
from catalogue.reductions import INT64, accumulated, array_of, real, tame
from harness import dtypes
from harness.cases import Case, Expected, Laid


def summed(total, dtype):
    """`total` adds up the array that it is given: the terms, or their sizes."""
    if not dtypes.is_float(dtype):
        return Expected(total(lambda x: x), dtype)
    return accumulated(total(real), dtype, total(lambda x: np.abs(real(x))))


def sparse_to_dense(indices, values, rows=None):
    at, terms = array_of(indices).astype(np.int64), array_of(values)

    def total(convert):
        dense = np.zeros(
            (at.max() + 1 if rows is None else rows, *terms.shape[at.ndim :]), convert(terms).dtype
        )
        np.add.at(dense, at, convert(terms))
        return dense

    return Case("sparse_to_dense", [indices, values], [summed(total, terms.dtype)], {"rows": rows})


def one_hot(indices, depth, dtype):
    return moved(
        "one_hot",
        [indices],
        np.eye(depth, dtype=dtype)[array_of(indices)],
        depth=depth,
        dtype=dtype.name,
    )


def find(index, queries, missing=-1):
    last = {key: place for place, key in enumerate(array_of(index).tolist())}
    found = [last.get(key, missing) for key in array_of(queries).ravel().tolist()]
    return moved(
        "find",
        [index, queries],
        np.array(found, INT64).reshape(array_of(queries).shape),
        missing=missing,
    )


def lengths_pad(data, lengths, length, value=None):
    x = array_of(data)
    padded = np.full((len(lengths), length, *x.shape[1:]), -1 if value is None else value).astype(
        x.dtype
    )
    padded[np.arange(length) < lengths[:, None]] = x
    return moved(
        "lengths_pad",
        [data, lengths],
        padded.reshape(len(lengths) * length, *x.shape[1:]),
        length=length,
        value=value,
    )


def reverse_packed(data, lengths):
    result = array_of(data).copy()
    for column, length in enumerate(lengths):
        result[:length, column] = array_of(data)[:length, column][::-1]
    return moved("reverse_packed_segments", [data, lengths], result)


def lengths_range(lengths, **attrs):
    steps = [step for length in lengths for step in range(length)]
    return moved("lengths_range", [lengths], np.array(steps, lengths.dtype), **attrs)


def window_places(image, kernel, strides, pads, dilations, layout):
    """The columns of an image whose elements are their own flat indices, and -1 in its padding."""
    places = np.arange(np.prod(image)).reshape(image)
    places = np.moveaxis(places, -1, 1) if layout == "nhwc" else places
    rank = len(kernel)
    places = np.pad(
        places, [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)], constant_values=-1
    )
    taps = []
    for tap in itertools.product(*map(range, kernel)):
        spans = zip(tap, kernel, strides, dilations, places.shape[2:], strict=True)
        taps.append(
            places[(..., *(slice(t * d, n - (k - 1 - t) * d, s) for t, k, s, d, n in spans))]
        )
    if layout == "nhwc":
        return np.concatenate([np.moveaxis(tap, 1, -1) for tap in taps], -1)
    return np.stack(taps, 2).reshape(image[0], -1, *taps[0].shape[2:])


def unfoldings(rng, operand, kernel, strides, pads, dilations, layout="nchw"):
    """im2col of the image, and col2im into its shape."""
    x = array_of(operand)
    attrs = {
        "kernel": kernel,
        "strides": strides,
        "pads": pads,
        "dilations": dilations,
        "layout": layout,
    }
    places = window_places(x.shape, **attrs)
    columns = dtypes.random(rng, x.dtype, places.shape)

    def total(convert):
        image = np.zeros(x.size + 1, convert(columns).dtype)
        np.add.at(image, places, convert(columns))
        return image[:-1].reshape(x.shape)

    spatial = x.shape[2:] if layout == "nchw" else x.shape[1:-1]
    return [
        moved("im2col", [operand], np.append(x.ravel(), np.zeros(1, x.dtype))[places], **attrs),
        Case("col2im", [columns], [summed(total, x.dtype)], attrs | {"shape": spatial}),
    ]


def sparse_update(op, operand, indices, **attrs):
    """One index after another. A row is normalised once, however often it is named."""
    x = real(array_of(operand)).copy()
    rows = (indices.ravel().astype(np.int64) % max(len(x), 1)).tolist()
    for index in set(rows) if op == "sparse_normalize" else rows:
        if op == "sparse_normalize":
            size = np.sqrt((x[index] ** 2).sum())
            if size > attrs["norm"] or not attrs["use_max_norm"]:
                x[index] *= attrs["norm"] / (size + 1e-12)
        elif attrs["p"] == 2:
            x[index] *= 1 - attrs["lambda"]
        else:
            x[index] = np.sign(x[index]) * np.maximum(np.abs(x[index]) - attrs["lambda"], 0)
    size = np.maximum(np.abs(x), np.abs(real(array_of(operand))))
    return Case(op, [operand, indices], [accumulated(x, array_of(operand).dtype, size)], attrs)


def cases(dtype):
    rng = np.random.default_rng(0)
    x = dtypes.random(rng, dtype, (6, 4, 5))
    x.ravel()[::5][:24] = np.resize(dtypes.edges(dtype), 24)
    finite = dtypes.random(rng, dtype, (2, 3, 7, 6))
    picks = np.array([[4, -1, 0], [4, 5, 4]], np.int16)
    found = [
        sparse_to_dense(picks, finite, 7),
        one_hot(picks, 6, dtype),
        lengths_pad(x, np.array([2, 0, 3, 1]), 3),
        lengths_pad(x, np.array([6], np.uint8), 7, 1),
        reverse_packed(x, np.array([6, 0, 3, 1], np.int32)),
        *unfoldings(rng, finite, [3, 2], [2, 1], [1, 0, 3, 1], [1, 2]),
        *unfoldings(rng, finite, [2, 3], [1, 2], [0, 0, 0, 0], [1, 1], "nhwc"),
    ]
    if dtype in dtypes.INTEGERS:
        edges = dtypes.edges(dtype)
        found += [
            find(np.concatenate([edges[1:-1], edges[3:6]]), edges.reshape(1, -1), -7),
            lengths_range(np.array([0, 2, 0, 0, 3, 1], dtype), size=6),
        ]
    if dtypes.is_float(dtype):
        rows = (tame(rng, dtype, (7, 10)) * np.linspace(0.1, 1, 7)[:, None]).astype(dtype)
        found += [
            *(
                sparse_update("sparse_normalize", rows, picks, norm=1.5, use_max_norm=flag)
                for flag in (True, False)
            ),
            *(
                sparse_update("sparse_lp_regularize", rows, picks, p=p, **{"lambda": 0.125})
                for p in (1, 2)
            ),
        ]
    return found


def path_cases():
    rng = np.random.default_rng(6)
    skewed = np.where(rng.random(20001) < 0.7, 3, rng.integers(0, 700, 20001))
    rows = dtypes.random(rng, dtypes.FLOAT32, (700, 8))
    return {
        "sums by index, in chunks": [
            sparse_to_dense(skewed, dtypes.random(rng, np.dtype("float16"), (20001, 8)), 700),
            sparse_to_dense(
                skewed[:3000],
                Laid(dtypes.random(rng, np.dtype("int8"), (3000, 16)), {"align": 1}),
                700,
            ),
        ],
        "replaced rows": [
            sparse_update("sparse_lp_regularize", rows, skewed[:999], p=2, **{"lambda": 1e-3})
        ],
        "unfolding in one and three dimensions": [
            *unfoldings(
                rng, dtypes.random(rng, dtypes.FLOAT32, (2, 3, 200)), [70], [1], [5, 2], [1]
            ),
            *unfoldings(
                rng,
                dtypes.random(rng, dtypes.BFLOAT16, (2, 5, 6, 7, 8)),
                [2, 3, 2],
                [2, 1, 3],
                [1] * 6,
                [1] * 3,
                "nhwc",
            ),
        ],
    }
