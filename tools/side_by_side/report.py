"""Tables and a chart from the results of compare.py. Usage: report.py RESULTS.json [CHART.svg]"""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

Row = dict[str, Any]

OURS = {"floor": "Floor", "kiln": "Kiln", "dynamic": "Kiln, dynamic", "operator": "The operator"}
LIBRARIES = {"eager": "PyTorch", "compile": "torch.compile", "cupy": "CuPy", "jax": "JAX"}
PEERS = LIBRARIES | {
    "deterministic": "PyTorch, deterministic",
    "epilogue": "A library's epilogue",
    "padded_8": "cuBLAS, padded to 8",
    "padded_64": "cuBLAS, padded to 64",
    "channels_last": "cuDNN, channels last",
    "cub": "CUB, keys only",
    "cudnn": "cuDNN",
    "flash": "FlashAttention-2",
    "flex": "FlexAttention",
}
TITLES = OURS | PEERS


def strongest(row: Row) -> str:
    return min((key for key in PEERS if key in row), key=row.__getitem__)


def over_strongest(row: Row) -> float:
    return float(row["kiln"] / row[strongest(row)])


def markdown(heads: list[str], lines: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(heads) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [heads, rule, *lines])


def table(rows: list[Row]) -> str:
    def cell(row: Row, key: str) -> str:
        return f"{row[key]:.1f}{'*' * (key in row.get('wrong', []))}" if key in row else ""

    columns = [key for key in TITLES if any(key in row for row in rows)]
    return markdown(
        ["Microseconds", *(TITLES[key] for key in columns), "Kiln over the strongest"],
        [
            [f"`{row['name']}`", *(cell(row, key) for key in columns), f"{over_strongest(row):.2f}"]
            for row in rows
        ],
    )


def means(rows: list[Row]) -> str:
    """Each over the problems that it ran, with Kiln's over the same ones."""

    def line(title: str, times: list[tuple[Row, float]]) -> list[str]:
        return [
            title,
            f"{len(times)} of {len(rows)}",
            f"{statistics.geometric_mean(time / row['floor'] for row, time in times):.2f}",
            f"{statistics.geometric_mean(row['kiln'] / time for row, time in times):.2f}",
            str(sum(row["kiln"] > 1.05 * time for row, time in times)),
        ]

    lines = [
        line(TITLES[key], times)
        for key in ["kiln", "dynamic", *LIBRARIES]
        if (times := [(row, row[key]) for row in rows if key in row])
    ]
    lines.append(line("The strongest peer on each", [(row, row[strongest(row)]) for row in rows]))
    heads = ["Geometric means", "Problems", "Over the floor", "Kiln over it", "Kiln loses by 5%"]
    return markdown(heads, lines)


def page(rows: list[Row]) -> str:
    """There is none unless all of Kiln's results were right."""
    if wrong := [row["name"] for row in rows if OURS.keys() & row["wrong"]]:
        raise SystemExit("\n".join(["Kiln's result is wrong in:", *wrong]))
    note = "\n\n\\* Its result failed the check." if any(row["wrong"] for row in rows) else ""
    return f"{table(rows)}{note}\n\n{means(rows)}"


def chart(rows: list[Row], path: str) -> None:
    from matplotlib import pyplot

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(8, 0.28 * len(rows) + 1), layout="constrained")
    for key, marker in [
        ("eager", "s"),
        ("compile", "^"),
        ("cupy", "x"),
        ("jax", "+"),
        ("kiln", "o"),
    ]:
        points = [(row[key] / row["floor"], place) for place, row in enumerate(rows) if key in row]
        if points:
            axes.scatter(
                *zip(*points, strict=True),
                marker=marker,
                label=TITLES[key],
                color="black" if key == "kiln" else None,
            )
    axes.axvline(1, color="grey", linewidth=1)
    axes.set(xscale="log", xlabel="Time over the memory floor (lower is better)")
    axes.set_xticks([1, 2, 5, 10, 20], ["1", "2", "5", "10", "20"])
    axes.set_yticks(range(len(rows)), [row["name"] for row in rows])
    axes.invert_yaxis()
    axes.legend()
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    results = json.loads(Path(sys.argv[1]).read_text())
    print(page(results["rows"]))
    if len(sys.argv) > 2:
        chart(results["rows"], sys.argv[2])
