"""The problems by name."""

from benchmarks.stopping import curves, rounds, training

_TUNED_ON = (
    *(rounds.maps, rounds.controller, rounds.maps_noisy, rounds.balance, rounds.maps_front),
    *(curves.decay, curves.descent, curves.overtaking, curves.takeoff, curves.cooling),
    *(curves.power_law, curves.decay_front, training.regression),
)
_HELD_OUT = (
    *(rounds.shop, rounds.annealer, rounds.shop_noisy, rounds.shop_goals, rounds.shop_front),
    *(curves.overfitting, curves.stages, curves.stages_front),
    *(training.digits, training.autoencoder),
)
TUNED_ON = {each.__name__: each for each in _TUNED_ON}
HELD_OUT = {each.__name__: each for each in _HELD_OUT}
