# `expression` at full size, for a GPU: all of FaceNet's middle at its own resolution, for longer.
# Its score has not been measured.
#   python -m pipelines run expression_full --out runs/expression_full
extends: expression
data:
  size: 160
backbone:
  size: 160
  fine_tune: all
head:
  taps: [{layer: block17_10, grid: 1}]
train:
  epochs: 30
