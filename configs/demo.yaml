# Every step on synthetic faces, with no download.
#   python -m pipelines run demo --out runs/demo
task: smile
data:
  source: synthetic:smile
  size: 48
backbone:
  name: compact
  size: 32
  width: 8
head:
  features: S  # S+R+G is the smile paper's twofold model.
train:
  epochs: 6
  batch_size: 32
diversity:
  source: synthetic:diversity
  race: kind
  gender: hair
  shared_width: 32
  head_width: 16
  dropout: 0
  train:
    epochs: 2
# The group columns and their estimates only check the result: measured traits find and repair it.
traits:
  ignore: [given groups, estimated groups]
debias:
  method: traits
compare:
  seeds: 3
  metric: worst_cell
  variants:
    plain: {debias.method: none}
    debiased: {}
also:
  plain:
    debias.method: none
  expression:
    task: expression
    data.source: synthetic:expression
    vae: {latent_dim: 8}
    debias.method: latent
    head.widths: [64]
    head.prior_correction: auto
    train.epochs: 6
    diversity.source: null
    diversity.run: null
