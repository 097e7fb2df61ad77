# `expression` on the small backbone, which needs no manual download.
# docs/benchmarks.md has its scores and its time.
#   python -m pipelines run expression_small --out runs/expression_small
extends: expression
backbone:
  name: mobilenet
  fine_tune: 37
head:
  taps: [{layer: stage5, grid: 1}]
train:
  epochs: 6
  batch_size: 64
  learning_rate: 0.005
