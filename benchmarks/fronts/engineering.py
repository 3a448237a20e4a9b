"""Design problems of the RE suite (Tanabe and Ishibuchi 2020, Applied Soft Computing 89, 106078).

Each gives its objectives. Where a design has requirements, their summed excess is the last one.
"""

from math import hypot, pi, sqrt

import numpy as np

Vector = np.ndarray


def _excess(*gaps: float) -> float:
    return sum(max(gap, 0.0) for gap in gaps)


def truss(areas: Vector) -> list[float]:
    """RE21: volume and displacement."""
    root = sqrt(2)
    volume = 200 * (2 * areas[0] + root * areas[1] + sqrt(areas[2]) + areas[3])
    return [volume, 0.02 * np.dot([1, root, -root, 1], 1 / areas)]


def vessel(design: Vector) -> list[float]:
    """RE23: the cost of a pressure vessel, whose plates come in sixteenths of an inch."""
    (shell, head), (radius, length) = design[:2] / 16, design[2:]
    cost = shell * length * (0.6224 * radius + 3.1661 * shell)
    cost += radius * (1.7781 * head * radius + 19.84 * shell**2)
    volume = pi * radius**2 * (length + 4 / 3 * radius)
    return [cost, _excess(0.0193 * radius - shell, 0.00954 * radius - head, 1_296_000 - volume)]


def hatch(design: Vector) -> list[float]:
    """RE24: the weight of a hatch cover."""
    flange, height = design
    bending, deflection = 4500 / (flange * height), 5.62 / (7 * flange * height**2)
    loads = bending / 700, 4 / height, deflection / 1.5, bending / (7000 * flange**2)
    return [flange + 120 * height, _excess(*(load - 1 for load in loads))]


def weld(design: Vector) -> list[float]:
    """RE32: the cost and deflection of a welded beam."""
    seam, length, height, width = design
    middle = (seam + height) / 2
    arm, direct = hypot(length / 2, middle), 6000 / (sqrt(2) * seam * length)
    twist = direct * (14 + length / 2) * arm / (2 * (length**2 / 12 + middle**2))
    shear = sqrt(direct**2 + direct * twist * length / arm + twist**2)
    buckling = 4.013 * 30e6 * height * width**3 / 1176 * (1 - height * sqrt(0.625) / 28)
    stress = 504_000 / (width * height**2)
    return [
        1.10471 * seam**2 * length + 0.04811 * height * width * (14 + length),
        2.1952 / (width * height**3),
        _excess(shear - 13_600, stress - 30_000, seam - width, 6000 - buckling),
    ]


def brake(design: Vector) -> list[float]:
    """RE33: the mass and stopping time of a disc brake."""
    inner, outer, force, surfaces = design
    area, cubes = outer**2 - inner**2, outer**3 - inner**3
    pressure, heat = force / (3.14 * area), 2.22e-3 * force * cubes / area**2
    torque = 2.66e-2 * force * surfaces * cubes / area
    return [
        4.9e-5 * area * (surfaces - 1),
        9.82e6 * area / (force * surfaces * cubes),
        _excess(20 + inner - outer, pressure - 0.4, heat - 1, 900 - torque),
    ]


def crash(plates: Vector) -> list[float]:
    """RE34: a car's mass, and the deceleration and intrusion in a crash."""
    a, b, c, d, e = plates
    return [
        1640.2823 + plates @ [2.3573285, 2.3220035, 4.5688768, 7.7213633, 4.4559504],
        6.5856
        + a * (1.15 - 0.1106 * a - 0.3695 * d + 0.0861 * e)
        + b * (0.3628 * d - 1.0427)
        + c * (0.9738 - 0.3437 * c)
        + d * (0.8364 + 0.1764 * d),
        0.0181 * a
        + b * (0.1024 - 0.0073 * a - 0.0241 * b + 0.024 * c - 0.0118 * d)
        + c * (0.0421 - 0.0204 * d - 0.008 * e)
        + 0.0109 * d**2
        - 0.0551,
    ]


def gearbox(design: Vector) -> list[float]:
    """RE35: the volume of a speed reducer, and the stress in its first shaft."""
    (face, module, teeth), lengths, shafts = design[:3], design[3:5], design[5:]
    pitch = module * teeth
    volume = 0.7854 * face * module**2 * (10 / 3 * teeth**2 + 14.933 * teeth - 43.0934)
    volume += shafts**2 @ (7.477 * shafts + 0.7854 * lengths - 1.508 * face)
    stresses = 10 * np.sqrt((745 * lengths / pitch) ** 2 + [1.69e7, 1.575e8]) / shafts**3
    excess = _excess(
        1 / (face * module * pitch) - 1 / 27,
        1 / (face * pitch**2) - 1 / 397.5,
        *(lengths**3 / (pitch * shafts**4) - 1 / 1.93),
        pitch - 40,
        abs(face / module - 8.5) - 3.5,
        *(1.9 + shafts * [1.5, 1.1] - lengths),
        *(stresses - [1300, 1100]),
    )
    return [volume, stresses[0], excess]


def gears(teeth: Vector) -> list[float]:
    """RE36: the error in a gear train's ratio, and its largest wheel."""
    error = abs(6.931 - teeth[2:].prod() / teeth[:2].prod())
    return [error, teeth.max(), _excess(error / 6.931 - 0.5)]


def injector(design: Vector) -> list[float]:
    """RE37: two temperatures and the length of combustion in a rocket's injector."""
    a, h, o, t = design
    terms = [1, a, h, o, t, a * a, h * a, h * h, o * a, o * h, o * o, t * a, t * h, t * o, t * t]
    fits = [
        [692, 477, -687, -80, -65, -167, -12.9, 79.6, -63.4, -25.7, 87.7, -52.1, 1.56, 1.98, 18.4],
        [153, -322, 396, 424, 22.6, 175, 18.5, -70.1, -251, 179, 15, 13.4, 29.6, 75.2, 19.2],
        [370, -205, 30.7, 108, 1019, -135, 14.1, 99.8, 208, -30.1, -226, 353, 0, -49.7, -423],
    ]
    cubic = a * a * (202 * h - 281 * o) - h * h * (342 * a + 245 * o)
    cubic += 281 * o * h * (o - a) - 184 * t * t * a
    return list((np.dot(fits, terms) + np.array([0, 0, cubic])) / 1000)
