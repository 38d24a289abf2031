# A random forest on statistics of each window, with nothing to pretrain. An encoder is left out where the data
# has no stream for it. The other shallow models change the head of this one.
model:
  network:
    step: 0.3
    window: 1.0
    encoders:
      inertial: {type: inertial, sensors: null}
      image: {type: means, kinds: [features]}
      body: {type: means, kinds: [body, signal], parts: 4}
      raw: {type: means, kinds: [objects], parts: 4}
      distances: {type: distances, parts: 4}
      events: {type: means, kinds: [events]}
    head: {type: forest}
