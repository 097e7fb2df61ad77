import os

import hypothesis
import pytest

from fairface_tf.errors import InputError
from fairface_tf.models.backbones import find_backbone
from fairface_tf.runtime.process import set_up_process
from fairface_tf.storage.locations import data_root
from tests import making

set_up_process()
os.environ.setdefault("HF_HUB_OFFLINE", "1")

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAIRFACE_TF_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def benchmark_data():
    """Gives the path of a part of the benchmark data, or skips the test."""

    def part(name):
        if not (data_root() / name).exists():
            pytest.skip(f"the benchmark data's {name} is not in {data_root()}")
        return (data_root() / name).absolute()

    return part


@pytest.fixture(scope="session")
def published():
    """Gives a backbone's published weights file, or skips the test. `.ci/run` downloads them."""

    def weights(name):
        try:
            return find_backbone(name)(name).weights_file()
        except InputError as error:
            pytest.skip(str(error))

    return weights


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """A CSV of 160 synthetic faces of 40 people, with two group columns. Do not change it."""
    return making.face_table(tmp_path_factory.mktemp("faces"))


@pytest.fixture(scope="session")
def backbone_file(tmp_path_factory):
    """A tiny stand-in for a user's pretrained model."""
    return making.backbone(tmp_path_factory.mktemp("backbone") / "tiny.keras")


@pytest.fixture
def step(capsys):
    """Runs a step in this process; gives its status and everything that it printed."""
    from pipelines.cli import main

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, "".join(capsys.readouterr())

    return run
