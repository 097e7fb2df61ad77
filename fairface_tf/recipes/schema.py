"""Every key of a recipe, with its type and default. docs/recipes.md explains them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from fairface_tf.debiasing.methods import AUTO, TRAITS, find_method
from fairface_tf.errors import InputError, suggestion
from fairface_tf.models.backbones import Backbone, FeatureLayer, find_backbone


def _listed(value: Any) -> Any:
    """Lets `data.groups=gender` and `data.groups=race,gender` stand for lists."""
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, lt=1)]
Amount = Annotated[float, Field(ge=0)]
Side = Annotated[int, Field(ge=16, le=512)]
Names = Annotated[list[str], BeforeValidator(_listed)]
Metric = Literal["accuracy", "balanced_accuracy", "mafr", "worst_group", "worst_cell"]
Layers = Annotated[list[FeatureLayer], Field(min_length=1)]
Overrides = dict[str, Any]
FolderName = Annotated[str, Field(pattern=r"^\w[\w-]*$")]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


class DataSettings(Settings):
    source: str
    label: str | Annotated[list[str], Field(min_length=1, max_length=200)] | None = None
    groups: Names | None = None
    aligned: bool = False
    size: Side = Backbone.crop_size
    grey: bool = False
    refine: bool = True
    votes: bool = False
    image_key: str = "image"
    unlabelled: str | None = None

    @property
    def labels(self) -> list[str]:
        """The columns that `label` names: none, one or several."""
        return [self.label] if isinstance(self.label, str) else self.label or []


class SplitSettings(Settings):
    given: bool = True
    validation: Share = 0.1
    test: Annotated[float, Field(gt=0, lt=1)] = 0.2
    folds: Annotated[int, Field(ge=2, le=20)] | Literal["auto"] | None = None


class BackboneSettings(Settings):
    name: str = "facenet"
    weights: str | None = None
    size: Side | None = None
    width: Count = 16
    fine_tune: Annotated[int, Field(ge=0)] | Literal["all"] = 0
    mirror: bool = True

    def resolved(self) -> Backbone:
        return find_backbone(self.name)(self.name, self.weights, self.size, self.width)

    @property
    def pretrained(self) -> bool:
        return find_backbone(self.name).pretrained

    @property
    def frozen(self) -> bool:
        return self.pretrained and not self.fine_tune


class TrainSettings(Settings):
    epochs: Count | Literal["auto"]
    batch_size: Count = 64
    optimizer: Literal["adam", "adagrad", "sgd", "muon"] = "adam"
    learning_rate: Annotated[float, Field(gt=0)]
    weight_decay: Amount = 0.0
    schedule: Literal["cosine", "constant"] = "cosine"
    patience: Count | None = None
    augment: Annotated[float, Field(ge=0, le=3)] = 0.0
    erase: Share = 0.0
    greyscale: Share = 0.0


class HeadSettings(Settings):
    features: Literal["auto", "S", "S+R", "S+G", "S+R+G"] = "auto"
    taps: Layers | None = None
    conv: Count | None = None
    widths: list[Count] = []
    dropout: Share = 0.0
    prior_correction: Amount | Literal["auto"] = 0.0
    accuracy_to_spend: Share = 0.025


class VaeSettings(Settings):
    latent_dim: Count = 32
    kl_weight: Amount = 0.0005


class DiversitySettings(Settings):
    source: str | None = None
    run: str | None = None
    race: str = "race"
    gender: str = "gender"
    aligned: bool = False
    region: Literal["face", "eyes_and_nose"] = "face"
    cell_target: Count | None = None
    taps: Layers | None = None
    shared_width: Count = 128
    head_width: Count = 128
    dropout: Share = 0.2
    train: TrainSettings

    @property
    def used(self) -> bool:
        return bool(self.source or self.run)


class DebiasSettings(Settings):
    method: str = "none"
    groups: Names | None = None
    traits: Names | None = None
    estimates: Literal["soft", "hard"] = "soft"
    rare_class_draws: Annotated[float, Field(ge=0, le=1)] = 0.0

    def columns(self, given: list[str], by_default: list[str]) -> list[str]:
        """Which of the data's `given` group columns training may use."""
        for name in self.groups or []:
            if name not in given:
                raise InputError(
                    f"debias.groups: '{name}' is not in data.groups. {suggestion(name, given)}"
                )
        allowed = by_default if self.groups is None else self.groups
        if "groups" in find_method(self.method).requires and not allowed:
            named = f" Name those to balance on, of: {', '.join(given)}." if given else ""
            raise InputError(
                f"debias.method={self.method} needs data.groups.{named} Without any, use auto."
            )
        return allowed


class HardwareSettings(Settings):
    strategy: Literal["one_device", "mirrored", "multi_worker", "tpu"] = "one_device"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    xla: bool | Literal["auto"] = "auto"


class CompareSettings(Settings):
    seeds: Count = 5
    resplit: bool = False
    metric: Metric = "accuracy"
    variants: dict[str, Overrides] = {}
    also: dict[FolderName, Overrides] = {}
    paper: Literal["smile", "expression"] | None = None


class TraitSettings(Settings):
    model: Literal["siglip"] | None = None
    extra: Names = []
    ignore: Names = []
    sample: Count | None = None


class ReportSettings(Settings):
    galleries: bool = False
    name_estimates: bool = True


# What `train` holds unless a recipe says otherwise, by what there is to train.
_HEAD_ONLY = {"epochs": 20, "optimizer": "sgd", "learning_rate": 2e-4, "weight_decay": 10.0}
_FINE_TUNING = {"epochs": 5, "batch_size": 32, "learning_rate": 3e-4, "augment": 0.7}
_FROM_SCRATCH = {"epochs": 30, "learning_rate": 3e-3, "weight_decay": 0.05, "augment": 1.0}
_DIVERSITY_HEADS = {"epochs": 8, "batch_size": 128, "learning_rate": 1e-3, "weight_decay": 5.0}


class Recipe(Settings):
    task: Literal["attribute", "smile", "expression"] = "smile"
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    data: DataSettings
    split: SplitSettings = SplitSettings()
    backbone: BackboneSettings = BackboneSettings()
    head: HeadSettings = HeadSettings()
    vae: VaeSettings | None = None
    train: TrainSettings
    diversity: DiversitySettings
    traits: TraitSettings = TraitSettings()
    debias: DebiasSettings = DebiasSettings()
    hardware: HardwareSettings = HardwareSettings()
    compare: CompareSettings = CompareSettings()
    report: ReportSettings = ReportSettings()
    also: dict[FolderName, Overrides] = {}

    @model_validator(mode="before")
    @classmethod
    def _training_defaults(cls, settings: Overrides) -> Overrides:
        def section(parent: Any, key: str) -> Overrides:
            value = parent.get(key) or {}
            if not isinstance(value, dict):
                raise ValueError(f"'{key}' holds keys; it cannot be {value!r}")
            return value

        given = section(settings, "backbone")
        backbone = find_backbone(str(given.get("name", "facenet")))
        pretrained = backbone.pretrained
        # Left unset otherwise, so that `prepare` can tell that no size was asked for.
        if backbone.crop_size != Backbone.crop_size and "data" in settings:
            settings = settings | {"data": {"size": backbone.crop_size} | section(settings, "data")}
        main = _FINE_TUNING if given.get("fine_tune") else _HEAD_ONLY
        main, heads = (main, _DIVERSITY_HEADS) if pretrained else (_FROM_SCRATCH, _FROM_SCRATCH)
        diversity = section(settings, "diversity")
        method = "none" if settings.get("vae") is None else "latent"
        return settings | {
            "debias": {"method": method} | section(settings, "debias"),
            "train": main | section(settings, "train"),
            "diversity": diversity | {"train": heads | section(diversity, "train")},
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        requires = find_method(self.debias.method).requires
        problems = {
            f"head.features={self.head.features} needs diversity.source or diversity.run": (
                self.transferred and not self.diversity.used
            ),
            "a DB-VAE trains its encoder: set backbone.fine_tune or use backbone.name=compact": (
                self.vae and self.backbone.frozen
            ),
            "a DB-VAE and data.votes take one label": (
                len(self.data.labels) > 1 and (self.vae or self.data.votes)
            ),
            "a DB-VAE takes face features only: set head.features=S": self.vae and self.transferred,
            f"debias.method={self.debias.method} needs a DB-VAE: set vae={{}}": (
                "vae" in requires and not self.vae
            ),
            f"debias.method={self.debias.method} needs diversity.source or diversity.run": (
                "diversity" in requires and not self.diversity.used
            ),
            "debias.rare_class_draws needs a backbone that trains, and no DB-VAE": (
                self.debias.rare_class_draws and (self.backbone.frozen or self.vae)
            ),
            "debias.traits needs debias.method=traits, or auto with traits.model=siglip": (
                self.debias.traits is not None and not self.may_repair
            ),
            "data.unlabelled needs traits.model=siglip, and debias.method=traits or auto": (
                self.data.unlabelled and not (self.traits.model and self.may_repair)
            ),
            "data.unlabelled needs a backbone that trains, head.features=S and no DB-VAE": (
                self.data.unlabelled and (self.backbone.frozen or self.transferred or self.vae)
            ),
            "train.augment needs backbone.fine_tune, since frozen features are computed once": (
                self.train.augment and self.backbone.frozen
            ),
            "early stopping and prior_correction=auto need split.validation above 0": (
                (self.train.patience or self.head.prior_correction == "auto")
                and not self.split.validation
            ),
        }
        for message, found in problems.items():
            if found:
                raise ValueError(message)
        return self

    @property
    def may_repair(self) -> bool:
        """Whether training looks at traits. `auto` needs the describer to know the label's own."""
        by_auto = self.debias.method == AUTO and self.traits.model and not self.vae
        return bool(by_auto or self.debias.method == TRAITS)

    @property
    def transferred(self) -> list[str]:
        """The diversity classifier's hidden layers that the head takes in."""
        features: str = self.head.features
        if features == "auto":
            features = "S+R+G" if self.diversity.used and not self.vae else "S"
        return [name for letter, name in (("R", "race"), ("G", "gender")) if letter in features]
