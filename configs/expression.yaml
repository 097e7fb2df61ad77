# The best expression model we know: FaceNet's middle fine-tuned on FER+ vote shares, with a
# correction for rare classes that is chosen on validation faces and built into the export.
# About 53 minutes on two cores; docs/benchmarks.md has its scores.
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
  dropout: 0.2
  prior_correction: auto
  accuracy_to_spend: 0.035
debias:
  method: auto
  rare_class_draws: 0.6
train:
  epochs: 8
  learning_rate: 0.0006
compare:
  seeds: 3
  metric: balanced_accuracy
  variants:
    corrected: {}
    uncorrected: {head.prior_correction: 0}
