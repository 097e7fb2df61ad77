import numpy as np
import pytest
import tensorflow as tf

from fairface_tf.errors import InputError
from fairface_tf.faces import images
from fairface_tf.models.backbones import FeatureLayer
from fairface_tf.models.backbones.facenet import FaceNet
from fairface_tf.models.backbones.loaded import by_name, load_backbone
from fairface_tf.models.inception_resnet import facenet

OUTPUTS = {
    "block17_10_average8": "InceptionResnetV1/Repeat_1/block17_10/Relu:0",
    "avgpool_average1": "InceptionResnetV1/Logits/Flatten/flatten/Reshape:0",
}


@pytest.fixture(scope="module")
def folded(benchmark_data):
    return benchmark_data("models") / "20180408-102900.pb"


@pytest.fixture(scope="module")
def pixels(benchmark_data):
    # The graph takes one image at a time.
    return images.resize(images.decode(benchmark_data("fairface") / "val/1.jpg"), 160, False)[None]


def assert_matches_tensorflow(path, pixels, fine_tune=0):
    graph = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph, name="")
        expected = session.run(OUTPUTS, {"input:0": (pixels - 127.5) / 128})
    layers = by_name([FeatureLayer("block17_10", grid=8), FeatureLayer("avgpool")])
    backbone = load_backbone(FaceNet("facenet", weights=str(path)), frozen=not fine_tune)
    model = backbone.extractor(layers, (160, 160, 3))
    for name, found in model.predict_on_batch(pixels).items():
        assert np.abs(found - expected[name]).max() <= 1e-4 * np.abs(expected[name]).max()


@pytest.mark.parametrize("fine_tune", [0, "all"])
def test_the_folded_graph(folded, pixels, fine_tune):
    assert_matches_tensorflow(folded, pixels, fine_tune)


def test_the_released_form_with_batch_norm_unfolded(folded, pixels, tmp_path):
    graph, rng = tf.compat.v1.GraphDef.FromString(folded.read_bytes()), np.random.default_rng(0)
    nodes = {node.name: node for node in graph.node}

    def set_constant(node, value):
        node.op, node.attr["dtype"].type = "Const", tf.float32.as_datatype_enum
        node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value, tf.float32))

    for add in [n for n in graph.node if n.op == "BiasAdd" and n.input[1].endswith("bn_offset")]:
        scope, offset = add.input[1].rpartition("/")[0], nodes[add.input[1]]
        kernel, bias = (
            tf.make_ndarray(n.attr["value"].tensor) for n in (nodes[f"{scope}/weights"], offset)
        )
        mean, variance = rng.normal(0, 0.1, len(bias)), rng.uniform(0.002, 2, len(bias))
        spread = np.sqrt(variance + 0.001)
        set_constant(nodes[f"{scope}/weights"], kernel * spread)
        parts = {"Const": np.ones(len(bias)), "beta": bias + mean / spread}
        parts |= {"moving_mean": mean, "moving_variance": variance}
        for name, value in parts.items():
            set_constant(graph.node.add(name=f"{scope}/BatchNorm/{name}"), value)
        graph.node.remove(offset)
        add.op, add.input[1:] = "FusedBatchNorm", [f"{scope}/BatchNorm/{name}" for name in parts]
        add.attr["epsilon"].f, add.attr["is_training"].b = 0.001, False
    assert not any("bn_offset" in node.name for node in graph.node)
    (tmp_path / "released.pb").write_bytes(graph.SerializeToString())
    assert_matches_tensorflow(tmp_path / "released.pb", pixels)


@pytest.mark.parametrize("content", [b"", b"<html>Sign in</html>"])
def test_a_wrong_file_never_leaves_random_weights(tmp_path, content):
    (tmp_path / "w.pb").write_bytes(content)
    with pytest.raises(InputError, match=r"w\.pb is not a"):
        facenet(tmp_path / "w.pb")


def test_missing_weights_say_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRFACE_TF_DATA", str(tmp_path))
    with pytest.raises(InputError, match=r"davidsandberg/facenet.*backbone\.name=compact"):
        load_backbone(FaceNet("facenet"))
