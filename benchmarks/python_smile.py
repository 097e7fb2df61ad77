"""Runs the last example of docs/python.md, and sets its score beside a `smile` run's.

python -m benchmarks.python_smile runs/smile
"""

import argparse
import re
from pathlib import Path
from typing import Any

from fairface_tf.fairness import FairnessReport
from fairface_tf.runtime.process import set_up_process
from fairface_tf.workflows.run_folder import RunFolder

PAGE = Path(__file__).parents[1] / "docs/python.md"


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("run", type=Path)
    metrics = RunFolder.open(parser.parse_args().run).metrics()
    set_up_process()
    import keras

    keras.utils.set_random_seed(0)
    keras.config.disable_interactive_logging()
    names: dict[str, Any] = {}
    exec(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[-1], names)
    test = names["data"].test
    scores = names["model"].predict(test.images, verbose=0)
    report = FairnessReport(test.labels, scores=scores, identities=test.identities)
    for name, result in {"The example": report.to_dict(), "The run": metrics}.items():
        overall = result["overall"]
        low, high = overall["intervals"]["accuracy"]
        print(f"{name}: {overall['accuracy']:.1%} ({low:.1%} to {high:.1%}) of {overall['n']}")


if __name__ == "__main__":
    main()
