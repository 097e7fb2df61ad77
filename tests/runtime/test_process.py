import os
import subprocess
import sys


def test_tensorflow_is_imported_late_and_quietly():
    code = (
        "import sys\nfrom fairface_tf.runtime.process import set_up_process\n"
        "set_up_process()\nassert 'tensorflow' not in sys.modules\n"
        "import tensorflow as tf\ntf.ones(2) + 1\nprint('still open', file=sys.stderr)"
    )
    env = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    result = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert result.stderr == "still open\n"
