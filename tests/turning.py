"""Random turning, as a gyroscope and a camera record it."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from tests.videos import scene, write_video


def wander(seconds, seed, rate=100, pace=0.12):
    values = gaussian_filter1d(
        np.random.default_rng(seed).normal(size=(int(seconds * rate), 3)), pace * rate, axis=0
    )
    return values / values.std()


def write_gyroscope(path, values, rate=100):
    stamps = 1_500_000_000_000 + np.arange(len(values)) * 1000 // rate
    rows = [
        f"{number},{stamp},{x:.5f},{y:.5f},{z:.5f}"
        for number, (stamp, (x, y, z)) in enumerate(zip(stamps, values, strict=True))
    ]
    path.write_text("\n".join(["id,attr_time,attr_x,attr_y,attr_z", *rows]))
    return path


def write_panning_camera(folder):
    """`camera.mp4`, and its `gyroscope.csv`, which starts 2.3 s later."""
    angles, wall = wander(12, 5), scene(160, 200)
    corners = (40 + 9 * angles[::4, :2]).round().astype(int)
    write_video(
        folder / "camera.mp4", [wall[top : top + 72, left : left + 96] for top, left in corners]
    )
    write_gyroscope(folder / "gyroscope.csv", np.gradient(angles, axis=0)[230:] * -20)
