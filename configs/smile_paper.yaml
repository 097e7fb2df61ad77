# Ryu, Mitchell and Adam's smile detector and their experiments; see docs/reproductions.md.
#   python -m pipelines compare smile_paper --out runs/smile_paper
task: smile
data:
  source: genki4k
split:
  test: 0.33
backbone:
  mirror: false
head:
  taps: [{layer: block17_10}]
  widths: [1024]
train:
  optimizer: adagrad
  learning_rate: 0.005
  weight_decay: 0
  schedule: constant
  batch_size: 64
  epochs: 15
  patience: 3
diversity:
  source: fairface
  taps: [{layer: avgpool}]
  shared_width: 512
  head_width: 4096
report:
  name_estimates: false  # The paper numbers its subgroups.
compare:
  paper: smile
  seeds: 5
  variants:
    S: &face {head.features: S}
    S+G: {head.features: S+G}
    S+R: {head.features: S+R}
    S+R+G: {head.features: S+R+G}
    # The controls that Table 4 prints, then two that do match +G or +R, and +R+G, in weights.
    1FC(2048): {<<: *face, head.widths: [2048]}
    1FC(3072): {<<: *face, head.widths: [3072]}
    2FCs(930,4608): {<<: *face, head.widths: [930, 4608]}
    matched to +R: {<<: *face, head.widths: [5693]}
    matched to +R+G: {<<: *face, head.widths: [10362]}
    # Tables 1 and 2. A 2x2 grid stands in for the whole map, on which (a) has 235 million weights.
    avgpool 4096: {<<: *face, head.taps: [{layer: avgpool}], head.widths: [4096]}
    (a) 4096: &map {<<: *face, head.taps: [{layer: block17_10, grid: 2}], head.widths: [4096]}
    (b) 4096, 4096: {<<: *map, head.widths: [4096, 4096]}
    (c) 1024, 1024: {<<: *map, head.widths: [1024, 1024]}
    (d) MaxPool, Conv, 2048, 512:
      <<: *face
      head.taps: [{layer: block17_10, grid: 3, pool: max}]
      head.conv: 256
      head.widths: [2048, 512]
    (e) MaxPool, 1024, 1024:
      {<<: *face, head.taps: [{layer: block17_10, pool: max}], head.widths: [1024, 1024]}
    (f) AvgPool, 1024, 1024: {<<: *face, head.widths: [1024, 1024]}
  also:
    mtfl:
      data.source: mtfl
      compare.variants:
        S: *face
        S+G: {head.features: S+G}
        S+R: {head.features: S+R}
        S+R+G: {head.features: S+R+G}
