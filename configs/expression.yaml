# The best expression model we know: FaceNet's middle fine-tuned on FER+ vote shares, with a
# correction for rare classes that is chosen on validation faces and built into the export.
# docs/benchmarks.md has its scores and its time.
#   python -m pipelines run expression --out runs/expression
task: expression
data:
  source: fer2013
  size: 96
  grey: true
  votes: true
backbone:
  size: 96
  fine_tune: 64  # everything above the stem
head:
  taps: [{layer: block17_5, grid: 1}]
  dropout: 0.2
  prior_correction: auto
debias:
  method: auto
  rare_class_draws: 0.6
train:
  epochs: 7
  batch_size: 128
  optimizer: muon
  learning_rate: 0.0025
  weight_decay: 0.05
  augment: 1
compare:
  seeds: 3
  metric: balanced_accuracy
  variants:
    corrected: {}
    uncorrected: {head.prior_correction: 0}
