"""What a run's export loses on its test photos when their faces are not aligned.

python -m benchmarks.unaligned runs/smile
"""

import argparse
from pathlib import Path

import numpy as np

from fairface_tf.faces import images
from fairface_tf.faces.detection import Detector
from fairface_tf.fairness import FairnessReport
from fairface_tf.runtime.pool import in_parallel
from fairface_tf.runtime.process import set_up_process
from fairface_tf.tabular.tables import read_table
from fairface_tf.workflows.run_folder import EXPORT, PREDICTIONS, RunFolder


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("run", type=Path)
    folder = parser.parse_args().run
    set_up_process()
    import tensorflow as tf

    from fairface_tf.data.readers import read_source

    recipe, detector = RunFolder.open(folder).recipe, Detector()
    table = read_table(folder / PREDICTIONS, ["file", "label", "prediction"])
    root = read_source(recipe.data.source).root

    def views(file: str) -> list[np.ndarray]:
        photo = boxed = images.decode(root / file)
        if faces := detector.find(photo):
            centre, half = faces[0].box[:2] + faces[0].box[2:] / 2, faces[0].box[2:].max() / 2
            (left, top), (right, bottom) = np.array([centre - half, centre + half], int).clip(0)
            boxed = photo[top:bottom, left:right]
        return [images.resize(each, recipe.data.size, False) for each in (boxed, photo)]

    crops = np.array(list(in_parallel(views, list(table["file"]))))
    serve = tf.saved_model.load(str(folder / EXPORT)).signatures["pixels"]
    answers = {"aligned": list(table["prediction"])}
    for view, name in enumerate(["a square round the detector's box", "the whole photo"]):
        batches = np.array_split(crops[:, view], -(-len(crops) // 32))
        found = [serve(images=tf.constant(batch))["prediction"].numpy() for batch in batches]
        answers[name] = [each.decode() for each in np.concatenate(found)]
    for name, predictions in answers.items():
        overall = FairnessReport(table["label"], predictions).to_dict()["overall"]
        low, high = overall["intervals"]["accuracy"]
        print(f"{name:<36}{overall['accuracy']:.1%} ({low:.1%} to {high:.1%}) of {overall['n']}")


if __name__ == "__main__":
    main()
