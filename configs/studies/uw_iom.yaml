# Picking and placing at three heights, from poses estimated at 10 Hz. The folds are the person's number mod 4.
data: uw_iom
folds: {by: subject, count: 4}
pretrain: &long_windows
  model.network.window: 3.1 # The temporal CNN needs at least 17 frames.
  data.batching.crop: 1.0
models:
  frozen: *long_windows
  frozen_no_context:
  end_to_end: *long_windows
  end_to_end_no_context:
