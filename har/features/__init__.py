"""Features without trained weights: context, motion, inertial and image."""
