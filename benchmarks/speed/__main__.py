"""Times each path beside its reference, with peak memory. Run it on an idle machine.

python -m benchmarks.speed runs/smile/export [--cases prepare predict ...]

Slow references run on a part of the input, and their time per item is scaled to the whole.
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import pandas as pd

from benchmarks.speed import inputs, ours, plain
from benchmarks.timing import Timing, call, measure

SMALL, LARGE = 150, 4000
# After this many epochs the plain loop ends a little below this: see docs/reproductions.md.
PAPER_EPOCHS, PLAIN_BALANCED = 6, 0.42


@dataclass
class Bench:
    folder: Path
    exports: list[Path]
    splits: int
    epochs: int

    def step(self, *arguments: object, status: int = 0) -> Timing:
        return measure("-m", "pipelines", *arguments, cache=self.folder / "cache", status=status)


def show(work: str, timing: Timing, value: float, reference: float = 0, note: str = "") -> None:
    """`value` and `reference` are seconds."""
    against = f"{reference:8.1f} s {reference / value:6.1f}x" if reference else " " * 18
    print(f"{work:<42}{value:8.2f} s {timing.megabytes:6.0f} MB {against}  {note}", flush=True)


def _scaled(reference: Timing, count: int) -> float:
    return reference.seconds + reference["seconds"] * (count / SMALL - 1)


def prepare(bench: Bench) -> None:
    theirs = call(plain.mtcnn_loop, inputs.photos(bench.folder, SMALL), False)
    for count in (SMALL, LARGE):
        out = bench.folder / f"store{count}"
        timing = bench.step("prepare", inputs.photos(bench.folder, count), "--out", out)
        found = (pd.read_csv(out / "table.csv")["found"] == "detected").sum()
        note = f"found {found}; mtcnn {theirs['found']} of {SMALL}, {theirs.megabytes:.0f} MB"
        show(f"prepare, {count:,} photos", timing, timing.seconds, _scaled(theirs, count), note)


def features(bench: Bench) -> None:
    for count in (SMALL, LARGE):
        timing, theirs = call(ours.features, count), call(plain.batched_features, count)
        note = f"{timing['precision']}; a smile probe scores {timing['accuracy']:.2%}"
        note += f", and {theirs['accuracy']:.2%} on the reference's"
        work = f"FaceNet features, {count:,} faces"
        show(work, timing, timing["seconds"], theirs["seconds"], note)


def predict(bench: Bench) -> None:
    theirs = call(plain.mtcnn_loop, inputs.photos(bench.folder, SMALL), True)
    for export, count in product(bench.exports, (SMALL, LARGE)):
        photos, out = inputs.photos(bench.folder, count), bench.folder / "predicted.csv"
        timing = bench.step("predict", export, photos, "--out", out)
        reference = _scaled(theirs, count)
        show(f"predict, {count:,} photos", timing, timing.seconds, reference, str(export))


def pipeline(bench: Bench) -> None:
    photos = inputs.photos(bench.folder, 1600)
    timing = call(ours.pipeline, photos, cache=bench.folder / "cache")
    theirs = call(plain.directory_pipeline, photos)
    note = f"training waits {timing['waiting']:.1%}"
    show("input pipeline, 1,600 faces", timing, 1600 / timing["rate"], 1600 / theirs["rate"], note)


def dbvae(bench: Bench) -> None:
    theirs = call(plain.dbvae_loop, bench.epochs)
    timing = call(ours.dbvae_splits, bench.splits, bench.epochs, bench.folder)
    reference = theirs.seconds + theirs["seconds"] * (bench.splits - 1)
    note = f"plain loop: {theirs['rate']:.0f} images a second, {theirs.megabytes:.0f} MB"
    work = f"DB-VAE, {bench.splits} splits of {bench.epochs} epochs"
    show(work, timing, timing.seconds, reference, note)
    timing = call(ours.time_to_reach, PLAIN_BALANCED, cache=bench.folder / "cache")
    note = f"{timing['balanced']:.3f} after {timing['steps']} steps"
    note += f", which began at {timing['before_training']:.0f} s"
    reference = theirs["seconds"] * PAPER_EPOCHS / bench.epochs
    show(
        f"expression, to balanced accuracy {PLAIN_BALANCED}",
        timing,
        timing["seconds"],
        reference,
        note,
    )


def accelerator(bench: Bench) -> None:
    if not (name := call(ours.accelerator)["name"]):
        print("DB-VAE on an accelerator: not measured, as there is none.")
        return
    theirs, timing = call(plain.dbvae_loop, 30), call(ours.dbvae_at_large_batch, 30)
    note = f"{name}; balanced accuracy {timing['balanced']:.3f}, plain {theirs['balanced']:.3f}"
    show("DB-VAE, a million images", timing, 1e6 / timing["rate"], 1e6 / theirs["rate"], note)


def density(bench: Bench) -> None:
    timing = call(ours.density, 1_000_000)
    for rule in ("latent", "latent_paper"):
        show(f"{rule} weights, a million faces", timing, timing[rule])


def start_up(bench: Bench) -> None:
    mistake = "run", "smile", "train.epoch=1", "--out", bench.folder / "never"
    for work, arguments, status in (("--help", ["--help"], 0), ("a recipe error", mistake, 2)):
        timings = [bench.step(*arguments, status=status) for _ in range(3)]
        median = sorted(timings, key=lambda each: each.seconds)[1]
        show(work, median, median.seconds)


def steps(bench: Bench) -> None:
    backbone = bench.folder / "backbone.keras"
    call(inputs.small_backbone, backbone)
    keys = [
        "data.aligned=true",
        "data.size=48",
        f"backbone.name={backbone}",
        "diversity.source=null",
    ]
    for count in (1300, 13_000, 130_000):
        out = bench.folder / f"steps{count}"
        table, run = inputs.synthetic_table(out, count), out / "run"
        commands: dict[str, list[object]] = {
            "prepare": [table, *keys, "--out", out / "store"],
            "audit": [table, *keys, "--out", out / "audit"],
            "train_smile": ["smile", f"data.source={table}", *keys, "--out", run],
            "evaluate": [run],
            "export": [run],
            "predict": [run / "export", out / "img", "--out", out / "predicted.csv"],
        }
        calls = count < 100_000 and call(
            ours.step_calls, table, keys, out / "calls", cache=out / "cache"
        )
        for name, arguments in commands.items():
            timing = bench.step(name, *arguments)
            note = f"the Python call: {calls[name]:.2f} s" if calls else ""
            show(f"{name}, {count:,} synthetic faces", timing, timing.seconds, note=note)


CASES: list[Callable[[Bench], None]] = [
    start_up,
    density,
    prepare,
    features,
    predict,
    pipeline,
    steps,
    dbvae,
    accelerator,
]


def main() -> None:
    names = [case.__name__ for case in CASES]
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument(
        "exports", type=Path, nargs="*", default=[Path("runs/smile/export")], help="for predict"
    )
    parser.add_argument("--cases", nargs="+", choices=names, default=names)
    parser.add_argument("--splits", type=int, default=10, help="of the DB-VAE comparison")
    parser.add_argument("--epochs", type=int, default=PAPER_EPOCHS, help="likewise")
    args = parser.parse_args()
    print(f"{'Work':<42}{'Ours':>10} {'Memory':>9} {'Reference':>10} {'Ratio':>7}")
    for case in CASES:
        if case.__name__ in args.cases:
            with tempfile.TemporaryDirectory() as folder:
                case(Bench(Path(folder), args.exports, args.splits, args.epochs))


if __name__ == "__main__":
    main()
