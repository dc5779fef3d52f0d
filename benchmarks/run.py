"""Run the benchmarks, and print their tables as Markdown. docs/benchmarks.md explains them."""

import argparse

import documents
import matplotlib.pyplot as plt
import quality
import scale
import versus


def plot(path, recalls, ratios):
    figure, (left, right) = plt.subplots(1, 2, figsize=(12, 4.6), layout="constrained")
    for offset, (label, colour) in enumerate(
        [("Default", "#1f6f8b"), ("No embedder", "#99c1cf"), ("One project", "#d9a441")]
    ):
        places = [row + 0.27 * (offset - 1) for row in range(len(recalls))]
        left.barh(places, [values[offset] for values in recalls.values()], 0.27, label=label, color=colour)
    left.set(yticks=range(len(recalls)), yticklabels=list(recalls), xlim=(0, 100), title="Evidence in the block, %")
    figure.legend(loc="outside lower left", ncols=3, frameon=False)
    right.bar_label(right.barh(list(ratios), list(ratios.values()), color="#1f6f8b"), fmt="%.1f×", padding=3)
    right.set(xscale="log", xlim=(1, 200), title="Times better than OpenViking, at 1,000 items")
    for axes in (left, right):
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=90)


def main():
    parts = ["quality", "versus", "scale", "documents"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a folder of further histories")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--sizes", nargs="+", type=int, default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--items", nargs="+", type=int, default=[1000, 5000])
    parser.add_argument("--peer", help="a command that starts an empty OpenViking server")
    parser.add_argument("--peer-port", type=int, default=1933)
    parser.add_argument("--peer-environment", help="the folder that it is installed in, to compare sizes")
    parser.add_argument("--plot", help="where to write a picture of the quality and versus tables")
    asked = parser.parse_args()
    recalls = quality.run(asked.data) if "quality" in asked.only else {}
    peer = (asked.peer, asked.peer_port, asked.peer_environment)
    ratios = [versus.run(asked.data, items, *peer) for items in asked.items if asked.peer and "versus" in asked.only]
    if asked.plot:
        plot(asked.plot, recalls, ratios[0] if ratios else {})
    if "scale" in asked.only:
        scale.run(asked.data, asked.sizes)
    if "documents" in asked.only:
        documents.run(asked.data)


if __name__ == "__main__":
    main()
