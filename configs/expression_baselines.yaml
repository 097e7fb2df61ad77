# expression_paper, with the baselines that the paper names or implies and its proposed next step.
#   python -m pipelines compare expression_baselines --out runs/expression_paper
extends: expression_paper
compare:
  variants:
    CNN: &cnn {vae: null, debias.method: none}
    DB-VAE: {}
    DB-VAE, no resampling: {debias.method: none}
    DB-VAE, rare faces augmented: {debias.method: augment_rare}
    CNN, class weights: {<<: *cnn, debias.method: class_weights}
    CNN, balanced batches: {<<: *cnn, debias.method: balanced_batches}
    CNN, logit adjustment: {<<: *cnn, head.prior_correction: 1}
