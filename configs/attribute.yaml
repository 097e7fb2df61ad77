# A small, fast model for any labels of your own photos. It needs no manual download.
# docs/benchmarks.md has its scores and its time.
#   python -m pipelines run attribute data.source=photos --out runs/mine
task: attribute
data:
  refine: false
split:
  folds: auto
  validation: 0
backbone:
  name: mobilenet
  fine_tune: 37  # from stage 3 up; the large maps below would take a quarter of the time
head:
  taps: [{layer: stage5, grid: 2, pool: max}]
  dropout: 0.3
  prior_correction: 0.5
traits:
  model: siglip
debias:
  method: auto
  rare_class_draws: 0.5
train:
  epochs: auto
  batch_size: 32
  learning_rate: 0.004
  weight_decay: 0.05
  augment: 1
  erase: 0.5
  greyscale: 0.3
compare:
  seeds: 3
  metric: worst_cell
  variants:
    plain: {debias.method: none}
    debiased: {}
