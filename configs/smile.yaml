# The best smile detector we know: a linear head on frozen FaceNet, race and gender features.
#   python -m pipelines run smile --out runs/smile
task: smile
data:
  source: genki4k
diversity:
  source: fairface
debias:
  method: auto
compare:
  variants:
    S: {head.features: S}
    S+R+G: {}
