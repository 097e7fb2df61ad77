"""The bundled recipes, installed as `fairface_tf.configs`."""
