"""What a run's model is called in titles and cards."""

from collections.abc import Sequence

from fairface_tf.data.faces import Faces
from fairface_tf.recipes import Recipe
from fairface_tf.serving.answers import Answer
from fairface_tf.tabular.labels import SMILE_CLASSES, positive_class

_MOST_NAMED = 4


def answers_of(faces: Faces) -> list[Answer]:
    return [Answer(label.name, label.classes, label.output) for label in faces.each_label]


def subject(recipe: Recipe, answers: Sequence[Answer]) -> str:
    """The user's labels, in the user's words: `glasses`, `cap or hat`, `smile, glasses`."""
    name, classes = answers[0].name, answers[0].classes
    if len(answers) > 1:
        return _listed([each.name for each in answers], ", ")
    if name != "label":
        return name
    if tuple(classes) == SMILE_CLASSES:
        return "smile"
    if recipe.task == "expression":
        return "expression"
    return positive_class(classes) or _listed(classes, " or ")


def _listed(names: Sequence[str], link: str) -> str:
    rest = len(names) - _MOST_NAMED
    return link.join(names[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")
