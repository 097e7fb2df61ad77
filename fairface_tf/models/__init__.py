"""Plain Keras 3 models. They know nothing of data sets, and import without TensorFlow."""
