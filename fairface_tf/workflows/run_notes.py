"""What a reader must know to take a run's figures rightly."""

from pathlib import Path

from fairface_tf.workflows.records import ClassifierRecord, RunRecord
from fairface_tf.workflows.run_folder import RunFolder


def run_notes(run: RunFolder) -> list[str]:
    data = run.record(RunRecord).data
    notes = [data.credit] if data.credit else []
    notes += data.notes
    if run.kind == "classifier":
        notes += _training_notes(run.record(ClassifierRecord), run.recipe.debias.method)
    for part, count in data.left_out.items():
        notes.append(
            f"{count} {part} faces repeat an image or person from another split and are left out."
        )
    total = data.losses[0]
    if total["rejected"]:
        notes.append(
            f"{total['rejected']} of {total['listed']} rows were unusable; see rejected.csv."
        )
    if total["no face found"]:
        notes.append(
            f"In {total['no face found']} photos no face was found, so the box or photo was used."
        )
    return notes


def run_facts(run: RunFolder) -> dict[str, str]:
    """It names files without their folders, since reports and cards are made to be shared."""
    recipe, backbone = run.recipe, run.recipe.backbone
    name = Path(backbone.name).name if backbone.name.endswith(".keras") else backbone.name
    state = "frozen" if backbone.frozen else "fine-tuned" if backbone.pretrained else "from scratch"
    source = recipe.diversity.source if run.kind == "diversity" else recipe.data.source
    return {"Backbone": f"{name}, {state}", "Data": Path(str(source)).name}


def balancing_note(groups: list[str], balanced: list[str]) -> str:
    """Which of the group columns debiasing may use."""
    note = f"Debiasing may balance on: {', '.join(balanced) or 'no group column'}."
    if others := [name for name in groups if name not in balanced]:
        note += f" Only reported: {', '.join(others)}; debias.groups chooses."
    return note


def _training_notes(record: ClassifierRecord, method: str) -> list[str]:
    notes, choice = [], record.final.debiasing
    if record.data.groups and record.balanced_groups is not None:
        notes.append(balancing_note(record.data.groups, record.balanced_groups))
    if record.final.labels:
        methods = {name: fit.choices.debias_method for name, fit in record.final.labels.items()}
        used = [f"{own} for {name}" for name, own in methods.items() if own != "none"]
        notes.append(f"Debiasing: {', '.join(used) or 'none'}.")
        choices = {name: fit.debiasing for name, fit in record.final.labels.items()}
        notes += [
            f"{name}: {each.reason}" for name, each in choices.items() if each and each.shortcuts
        ]
    elif choice and choice.reason:
        notes.append(f"debias.method={method}: {choice.reason}")
    if folds := len(record.fits) - 1:
        notes.append(
            f"Each face was scored by the one of {folds} models that did not train on it. "
            "The saved model was trained the same way on all folds."
        )
    return notes
