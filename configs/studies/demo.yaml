# What `har demo` runs on the simulated warehouse: short schedules, and two folds of two people.
data: caarl
folds: {by: subject, count: 2}
common:
  trainer.max_epochs: 3
  data.batching.per_epoch: 20
pretrain: &small
  model.network: {step: 0.25, window: 1.0}
  data.batching.size: 12
models:
  frozen:
    <<: *small
    model.network.encoders.distances.body: markers
  frozen_no_context:
  end_to_end:
    <<: *small
    model.network.encoders.distances.body: markers
  sequence:
    model.network.step: 0.1
    data.batching: {crop: 6.0, size: 8}
