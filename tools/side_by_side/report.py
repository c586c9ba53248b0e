"""Tables and a chart from the results of compare.py. Usage: report.py RESULTS.json [CHART.svg]"""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

Row = dict[str, Any]

TITLES = {
    "floor": "Floor",
    "kiln": "Kiln",
    "dynamic": "Kiln, dynamic",
    "eager": "PyTorch",
    "deterministic": "PyTorch, deterministic",
    "compile": "torch.compile",
    "cupy": "CuPy",
    "jax": "JAX",
}


def table(rows: list[Row]) -> str:
    columns = [key for key in TITLES if any(key in row for row in rows)]
    lines = [["Microseconds", *(TITLES[key] for key in columns)], ["---", *["--:"] * len(columns)]]
    lines += [
        [f"`{row['name']}`", *(f"{row[key]:.1f}" if key in row else "" for key in columns)]
        for row in rows
    ]
    if "floor" in columns:
        means = [
            statistics.geometric_mean(row[key] / row["floor"] for row in rows if key in row)
            for key in columns
        ]
        lines.append(["Over the floor, geometric mean", *(f"{mean:.2f}" for mean in means)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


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
    print(table(results["rows"]))
    if len(sys.argv) > 2:
        chart(results["rows"], sys.argv[2])
