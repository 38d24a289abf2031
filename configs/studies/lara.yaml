# LARa's mocap with its authors' split. Add `--models lara_cnn` for the network at its published size.
data: lara
folds: {by: subject, test: [[S06, S13, S14]], validation: [S05, S11, S12]}
models:
  pretrain:
  sequence:
