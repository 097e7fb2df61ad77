"""Report whom a run, or a CSV of anyone's predictions, fails."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairface_tf.errors import InputError
from pipelines.cli import main_for

if TYPE_CHECKING:
    from fairface_tf.fairness import FairnessReport
    from fairface_tf.traits.looking import TraitOptions

THRESHOLDS = {
    "min_accuracy": "least accuracy over all faces",
    "min_balanced_accuracy": "least mean recall over classes",
    "min_worst_group": "least accuracy of any group",
    "min_worst_cell": "least recall of any class in any group",
    "max_mafr": "largest mean average false rate",
    "max_accuracy_gap": "largest gap in accuracy between groups",
    "max_demographic_parity_gap": "largest gap in how often a class is predicted",
    "max_equal_opportunity_gap": "largest gap in recall",
    "max_equalized_odds_gap": "largest gap in recall or false-positive rate",
}
CSV_OPTIONS = ("label", "prediction", "score", "groups", "positive", "identity")
PHOTO_OPTIONS = ("diversity", "aligned", "galleries")
TRAIT_OPTIONS = ("trait", "ignore", "describer", "sample")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        type=Path,
        metavar="RUN|FILE.csv",
        help="a run folder, or a table: CSV, xlsx or Parquet",
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="default: the run, or FILE_report beside the CSV"
    )
    parser.add_argument(
        "--afr-weights",
        type=float,
        nargs=2,
        default=(1.0, 1.0),
        metavar=("FNR", "FPR"),
        help="weights in the average false rate (default: 1 1)",
    )
    table = parser.add_argument_group("columns of a CSV")
    names: dict[str, Any] = {"action": "extend", "type": _names, "metavar": "A,B"}
    table.add_argument("--label", metavar="COL", help="true class (default: label)")
    table.add_argument(
        "--prediction",
        metavar="COL",
        help="predicted class (default: prediction; without that column, --score decides)",
    )
    table.add_argument("--groups", help="group columns", **names)
    table.add_argument(
        "--score", help="the positive class's score, or one column per class", **names
    )
    table.add_argument(
        "--positive", metavar="CLASS", help="default: the evident one, such as 1, yes or smiling"
    )
    table.add_argument(
        "--identity",
        metavar="COL",
        help="who is in the face, or none (default: an evident column, such as subject_id)",
    )
    table.add_argument(
        "--images",
        metavar="COL",
        help="each row's photo, from the file's folder: finds blind spots",
    )
    flag: dict[str, Any] = {"action": "store_true", "default": None}
    table.add_argument("--aligned", help="the photos are face crops already", **flag)
    table.add_argument("--galleries", help="show each blind spot's errors", **flag)
    table.add_argument(
        "--diversity", type=Path, metavar="RUN", help="add this run's estimated race and gender"
    )
    search = parser.add_argument_group("blind spots, of a run or with --images")
    search.add_argument(
        "--trait", action="append", metavar="PHRASE", help='also search by, say, "wearing a tie"'
    )
    search.add_argument("--ignore", help="traits, or families of them, not to search by", **names)
    search.add_argument(
        "--describer",
        choices=["siglip", "none"],
        help="none: measured traits alone (default: siglip, or a run's own setting)",
    )
    search.add_argument("--sample", type=int, metavar="N", help="the most faces to search")
    gate = parser.add_argument_group("gate: fractions from 0 to 1; a miss exits with status 1")
    for name, meaning in THRESHOLDS.items():
        gate.add_argument(f"--{name.replace('_', '-')}", type=float, metavar="X", help=meaning)
    gate.add_argument(
        "--strict", action="store_true", help="pass only if every 95%% interval is within its limit"
    )


def run(args: argparse.Namespace) -> int:
    from fairface_tf.fairness import Thresholds
    from fairface_tf.reports.console import print_line
    from fairface_tf.reports.terminal import print_labels, print_report

    thresholds = Thresholds(
        **{name: getattr(args, name) for name in THRESHOLDS}, strict=args.strict
    )
    notes: list[str] = []
    if args.source.is_dir():
        out = args.out or args.source
        if given := _given(args, *CSV_OPTIONS, "images", *PHOTO_OPTIONS):
            raise InputError(f"{args.source} is a folder; {given} apply only to a CSV.")
        from fairface_tf.workflows.evaluation import evaluate_run, usual_traits
        from fairface_tf.workflows.run_folder import RunFolder
        from fairface_tf.workflows.run_notes import run_notes

        folder = RunFolder.open(args.source)
        if folder.kind == "diversity" and not (thresholds.limits() or args.out):
            print_diversity(args.source)
            return 0
        traits = _traits(args, usual_traits(folder)) if folder.kind == "classifier" else None
        reports = evaluate_run(folder, args.out, tuple(args.afr_weights), traits)
        notes = run_notes(folder)
    else:
        out = args.out or args.source.with_name(f"{args.source.stem}_report")
        report, notes = _from_csv(args, out)
        reports = {"label": report}
    if len(reports) > 1:
        print_labels({name: report.to_dict() for name, report in reports.items()})
    else:
        print_report(*reports.values())
    misses = [
        f"{name}: {miss}" if len(reports) > 1 else miss
        for name, report in reports.items()
        for miss in thresholds.misses(report)
    ]
    for line in [*notes, f"Report: {out / 'report.html'}"]:
        print_line(line)
    for miss in misses:
        print_line(f"Gate missed: {miss}")
    if thresholds.limits() and not misses:
        print_line("Gate passed.")
    return 1 if misses else 0


def print_diversity(folder: Path) -> None:
    """A diversity run keeps no predictions, so this shows the scores that its training wrote."""
    from fairface_tf.reports.console import print_line
    from fairface_tf.reports.terminal import print_metrics
    from fairface_tf.workflows.run_folder import RunFolder

    metrics = RunFolder.open(folder).metrics()
    for head in ("race", "gender"):
        print()
        print_line(f"The {head} head")
        print_metrics(metrics[head])
        auc = [
            f"{name} {value:.3f}" for name, value in metrics[head]["auc_by_class"].items() if value
        ]
        print_line(f"AUC: {', '.join(auc)}")
    print_line(f"Report: {folder / 'report.html'}")


def _from_csv(args: argparse.Namespace, out: Path) -> tuple["FairnessReport", list[str]]:
    from fairface_tf.workflows.prediction_table import Columns, evaluate_table

    columns = Columns(
        label=args.label or "label",
        prediction=args.prediction,
        scores=args.score or (),
        groups=args.groups or (),
        identity=args.identity,
    )
    search = None
    if args.images is not None:
        from fairface_tf.traits.looking import TraitOptions
        from fairface_tf.workflows.table_photos import PhotoSearch

        traits, flags = _traits(args, TraitOptions("siglip")), (args.aligned, args.galleries)
        search = PhotoSearch(args.images, traits, args.diversity, *map(bool, flags))
    elif given := _given(args, *PHOTO_OPTIONS, *TRAIT_OPTIONS):
        raise InputError(f"For {given}, name the column of photos with --images.")
    return evaluate_table(
        args.source,
        columns,
        out,
        positive=args.positive,
        afr_weights=args.afr_weights,
        search=search,
    )


def _traits(args: argparse.Namespace, usual: "TraitOptions") -> "TraitOptions":
    """A phrase turns the describer on."""
    model = args.describer or ("siglip" if args.trait else usual.model)
    return replace(
        usual,
        model=None if model == "none" else model,
        extra=[*usual.extra, *(args.trait or ())],
        ignore=[*usual.ignore, *(args.ignore or ())],
        sample=usual.sample if args.sample is None else args.sample,
    )


def _given(args: argparse.Namespace, *options: str) -> str:
    return ", ".join(f"--{name}" for name in options if getattr(args, name) is not None)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


if __name__ == "__main__":
    main_for("evaluate")
