"""Turns a recipe into the plain arguments that models and training take. It imports Keras."""

from pathlib import Path

from fairface_tf.data.faces import Faces
from fairface_tf.debiasing.class_prior import RareClasses
from fairface_tf.debiasing.methods import TRAITS
from fairface_tf.fairness.traits import GIVEN
from fairface_tf.models.building import AttributeDesign, DiversityDesign
from fairface_tf.recipes import Recipe
from fairface_tf.recipes.schema import TrainSettings
from fairface_tf.training.diversity import DiversityTraining
from fairface_tf.training.options import AttributeTraining, Job, Optimisation
from fairface_tf.workflows.sources import trait_options

_AUTO_EPOCHS = 7  # for 1,000 faces


def attribute_training(recipe: Recipe, faces: Faces) -> AttributeTraining:
    backbone, head, debias = recipe.backbone, recipe.head, recipe.debias
    design = AttributeDesign(
        backbone.resolved(),
        fine_tune=backbone.fine_tune,
        # A DB-VAE sees each face one way round, and its classifier must give the same answers.
        mirror=backbone.mirror and not recipe.vae,
        feature_layers=head.taps or (),
        transferred=recipe.transferred,
        widths=head.widths,
        conv=head.conv,
        dropout=head.dropout,
        for_sgd=recipe.train.optimizer == "sgd",
        name=recipe.task,
    )
    ignored = debias.method == TRAITS and GIVEN in recipe.traits.ignore
    return AttributeTraining(
        design,
        _optimisation(recipe.train),
        method=debias.method,
        groups=[] if ignored else debias.columns(list(faces.groups), faces.balanced_groups),
        soft_estimates=debias.estimates == "soft",
        rare_classes=RareClasses(
            debias.rare_class_draws, head.prior_correction, head.accuracy_to_spend
        ),
        vae=recipe.vae.model_dump() if recipe.vae else None,
        seed=recipe.seed,
        traits=trait_options(recipe, list(faces.groups)) if recipe.may_repair else None,
        named_traits=debias.traits,
    )


def diversity_training(recipe: Recipe) -> DiversityTraining:
    settings = recipe.diversity
    design = DiversityDesign(
        recipe.backbone.resolved(),
        mirror=recipe.backbone.mirror,
        feature_layers=settings.taps or (),
        shared_width=settings.shared_width,
        head_width=settings.head_width,
        dropout=settings.dropout,
    )
    optimisation = _optimisation(settings.train)
    return DiversityTraining(
        design, optimisation, settings.cell_target, settings.region, recipe.seed
    )


def job_for(recipe: Recipe, name: str = "Training", checkpoints: Path | None = None) -> Job:
    return Job(name, checkpoints, **recipe.hardware.model_dump())


def _optimisation(train: TrainSettings) -> Optimisation:
    keys = train.model_dump()
    if train.epochs == "auto":
        keys.update(epochs=_AUTO_EPOCHS, scaled=True)
    return Optimisation(**keys)
