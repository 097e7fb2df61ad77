"""The registry of debiasing methods."""

from pkgutil import resolve_name

from fairface_tf.debiasing.method import Method
from fairface_tf.errors import InputError, suggestion

AUTO, NONE, TRAITS = "auto", "none", "traits"
# By `debias.method`: a class, or where to import it from, so that a recipe is checked quickly.
# Of methods that it cannot tell apart, `auto` takes the earlier.
METHODS: dict[str, type[Method] | str] = {
    NONE: Method,
    TRAITS: f"{__name__}.traits:Traits",
    "groups": f"{__name__}.groups:Groups",
    "estimated_groups": f"{__name__}.estimated_groups:EstimatedGroups",
    "last_layer": f"{__name__}.last_layer:LastLayer",
    "group_dro": f"{__name__}.group_dro:GroupDro",
    "latent": f"{__name__}.latent:Latent",
    "balanced_batches": f"{__name__}.balanced_batches:BalancedBatches",
    "class_weights": f"{__name__}.class_weights:ClassWeights",
    "latent_paper": f"{__name__}.latent_paper:LatentPaper",
    "augment_rare": f"{__name__}.augment_rare:AugmentRare",
}


class _Undecided(Method):
    """What `auto` must know before it has chosen."""

    needs = frozenset({"features", "clusters"})


def find_method(name: str) -> Method:
    if name == AUTO:
        return _Undecided()
    if name not in METHODS:
        advice = suggestion(name, [AUTO, *METHODS])
        raise InputError(f"debias.method: there is no method '{name}'. {advice}")
    entry = METHODS[name]
    return (resolve_name(entry) if isinstance(entry, str) else entry)()
