"""From pose tracks to a jointed body, and to what an IMU on it measures. Metres and radians, with Z up."""

from dataclasses import dataclass

import numpy as np

from har.io.units import GRAVITY
from har.simulation.script import Person, Tracks, eased, wobble

FORWARD, LEFT, UP = np.eye(3)
SIDES = (("L", "left", 1), ("R", "right", -1))


@dataclass(frozen=True)
class Skeleton:
    """A body in its own frame, which stands on the floor at `place` (frames, 2) and faces `heading` (frames,).

    Attributes:
        joints: (frames, 3) origin of each of LARa's segments.
        bones: (frames, 3, 3) rotation of each segment. Its z axis runs along the bone, upwards at rest.
    """

    place: np.ndarray
    heading: np.ndarray
    joints: dict[str, np.ndarray]
    bones: dict[str, np.ndarray]

    def position(self, segment: str, offset: tuple[float, float, float] = (0, 0, 0)) -> np.ndarray:
        """(frames, 3) place in the room of a point fixed to a segment."""
        return placed(self.joints[segment] + self.bones[segment] @ offset, self.place, self.heading)

    def orientation(self, segment: str) -> np.ndarray:
        """(frames, 3, 3) rotation from a segment's axes to the room's."""
        return rotation(2, self.heading) @ self.bones[segment]

    def angles(self, segment: str) -> np.ndarray:
        """(frames, 3) roll, pitch and yaw in the room. Like a mocap system's, they jump by a full turn at times."""
        bone = self.bones[segment]
        roll, pitch = -np.arcsin(bone[:, 1, 2].clip(-1, 1)), np.arctan2(bone[:, 0, 2], bone[:, 2, 2])
        yaw = np.arctan2(bone[:, 1, 0], bone[:, 1, 1]) + (self.heading + np.pi) % (2 * np.pi) - np.pi
        return np.stack([roll, pitch, yaw], axis=1)


def animate(person: Person, tracks: Tracks, rate: float, rng: np.random.Generator) -> Skeleton:
    """The body that follows the tracks, with a gait wherever it moves, and sway throughout."""
    times = np.arange(len(tracks["heading"])) / rate
    stride = 0.75 * person.height * person.stride
    speed = rate * (np.hypot(*np.gradient(tracks["place"], axis=0).T) + 0.2 * np.abs(np.gradient(tracks["heading"])))
    speed = eased(speed, rate)
    phase, vigour = 2 * np.pi * np.cumsum(speed) / rate / stride, np.tanh(speed / 0.7)
    body = Skeleton(tracks["place"], tracks["heading"], {}, {})
    _trunk(body, person, tracks, 0.012 * wobble(rng, times, 0.4, 4), vigour * (0.03 - 0.015 * np.cos(2 * phase)))
    for side, hand, sign in SIDES:
        step = sign * vigour * np.sin(phase)
        lift = 0.08 * vigour * (0.5 + 0.5 * sign * np.cos(phase)) ** 2
        _leg(body, side, sign, person.height, np.outer(step * stride / 4, FORWARD) + np.outer(lift, UP))
        work = 0.022 * tracks["busy"][:, None] * wobble(rng, times, 1.1, 3) + 0.008 * wobble(rng, times, 0.4, 3)
        _arm(body, side, sign, person.height, tracks[hand] + work - np.outer(0.14 * step * tracks["swing"], FORWARD))
    return body


def inertial(position: np.ndarray, orientation: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """(frames, 3) acceleration with gravity in m/s^2 and turning rate in rad/s, in the sensor's own axes."""
    force = np.gradient(np.gradient(position, axis=0), axis=0) * rate**2 + GRAVITY * UP
    spin = orientation.transpose(0, 2, 1) @ np.gradient(orientation, axis=0) * rate
    return np.einsum("fji,fj->fi", orientation, force), spin[:, [2, 0, 1], [1, 2, 0]]


def rotation(axis: int, angles: np.ndarray) -> np.ndarray:
    """(frames, 3, 3) rotations about the x, y or z axis."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrices = np.zeros((len(angles), 3, 3))
    matrices[:, axis, axis] = 1
    matrices[:, first, first] = matrices[:, second, second] = np.cos(angles)
    matrices[:, second, first] = np.sin(angles)
    matrices[:, first, second] = -matrices[:, second, first]
    return matrices


def placed(points: np.ndarray, place: np.ndarray, heading: np.ndarray) -> np.ndarray:
    """Points (..., 3) of something that stands at `place` (..., 2) and faces `heading` (...), in the room."""
    x, y, z = np.moveaxis(points, -1, 0)
    cos, sin = np.cos(heading), np.sin(heading)
    return np.stack(np.broadcast_arrays(place[..., 0] + cos * x - sin * y, place[..., 1] + sin * x + cos * y, z), -1)


def _trunk(body: Skeleton, person: Person, tracks: Tracks, sway: np.ndarray, dip: np.ndarray) -> None:
    height, lean = person.height, tracks["lean"] + person.stoop + sway[:, 0]
    pelvis = rotation(1, 0.4 * lean)
    chest = rotation(2, tracks["twist"] + sway[:, 1]) @ rotation(1, lean)
    head = rotation(2, tracks["turn"] + sway[:, 2]) @ rotation(1, tracks["nod"] + sway[:, 3])
    # The hips go back as the trunk leans, which keeps the weight over the feet.
    root = np.stack([-0.12 * lean, sway[:, 1], 0.555 * height - tracks["squat"] - dip], axis=1)
    back = root + 0.06 * height * pelvis[..., 2]
    neck, collar = (back + share * height * chest[..., 2] for share in (0.24, 0.17))
    body.joints.update(root=root, lower_back=back, L_collar=collar, R_collar=collar)
    body.joints.update(head=neck, head_end=neck + 0.07 * height * head[..., 2])
    body.bones.update(root=pelvis, lower_back=chest, L_collar=chest, R_collar=chest, head=head, head_end=head)


def _leg(body: Skeleton, side: str, sign: int, height: float, step: np.ndarray) -> None:
    hip = body.joints["root"] + height * body.bones["root"] @ (0, sign * 0.05, -0.025)
    knee, ankle = _reach(hip, step + height * np.array([0, sign * 0.06, 0.045]), 0.247 * height, FORWARD)
    foot = rotation(1, -1.2 * step[:, 0])
    joints = {"femur": hip, "tibia": knee, "foot": ankle, "toe": ankle + height * foot @ (0.085, 0, -0.03)}
    bones = {"femur": _along(hip - knee), "tibia": _along(knee - ankle), "foot": foot, "toe": foot}
    _attach(body, side, joints, bones)


def _arm(body: Skeleton, side: str, sign: int, height: float, target: np.ndarray) -> None:
    shoulder = body.joints["lower_back"] + height * body.bones["lower_back"] @ (0, sign * 0.105, 0.19)
    elbow, wrist = _reach(shoulder, target, 0.168 * height, np.array([-0.6, sign * 0.5, -0.6]))
    forearm = _along(elbow - wrist)
    joints = {"humerus": shoulder, "elbow": elbow, "wrist": wrist, "wrist_end": wrist - 0.05 * height * forearm[..., 2]}
    bones = {"humerus": _along(shoulder - elbow), "elbow": forearm, "wrist": forearm, "wrist_end": forearm}
    _attach(body, side, joints, bones)


def _attach(body: Skeleton, side: str, joints: dict[str, np.ndarray], bones: dict[str, np.ndarray]) -> None:
    for name in joints:
        body.joints[f"{side}_{name}"], body.bones[f"{side}_{name}"] = joints[name], bones[name]


def _reach(base: np.ndarray, target: np.ndarray, bone: float, bend: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle joint and the tip of two equal bones that reach for `target`, bending towards `bend`."""
    wanted = np.linalg.norm(target - base, axis=1, keepdims=True)
    direction = (target - base) / wanted
    # A soft limit: a limb that snapped straight would show as a spike on an IMU.
    span = wanted / (1 + (wanted / (1.98 * bone)) ** 24) ** (1 / 24)
    outwards = _unit(bend - (direction @ bend)[:, None] * direction)
    return base + span / 2 * direction + np.sqrt(bone**2 - span**2 / 4) * outwards, base + span * direction


def _along(bone: np.ndarray) -> np.ndarray:
    """Rotations whose z axis follows `bone` and whose y axis stays as near to the body's left as it can."""
    z = _unit(bone)
    y = _unit(LEFT - z[:, 1:2] * z)
    return np.stack([np.cross(y, z), y, z], axis=2)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
