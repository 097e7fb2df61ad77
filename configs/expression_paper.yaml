# Amigo, Rivas and Marks's DB-VAE against its CNN, on ten 90/10 splits; see docs/reproductions.md.
#   python -m pipelines compare expression_paper --out runs/expression_paper
task: expression
data:
  source: fer2013
  size: 64
  grey: true
split:
  given: false
  test: 0.1
  validation: 0
backbone:
  name: paper_cnn
  mirror: false
head:
  widths: [512]
vae:
  latent_dim: 32
  kl_weight: 0.0005
debias:
  method: latent_paper
train:
  epochs: 6
  batch_size: 32
  learning_rate: 0.0005
  schedule: constant
  weight_decay: 0
  augment: 0
compare:
  paper: expression
  seeds: 10
  resplit: true
  metric: balanced_accuracy
  variants:
    CNN: &cnn {vae: null, debias.method: none}
    DB-VAE: {}
    CNN, 2 epochs: {<<: *cnn, train.epochs: 2}
