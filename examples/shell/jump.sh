#!/bin/sh
# A platform game's jump, stepped at 240 frames a second. It knows nothing of asktell.
# Usage: jump.sh GRAVITY IMPULSE FALL_BOOST
LC_ALL=C awk -v gravity="$1" -v speed="$2" -v fall_boost="$3" 'BEGIN {
    step = 1 / 240
    do {
        speed -= gravity * (speed > 0 ? 1 : fall_boost) * step
        y += speed * step
        airtime += step
        if (y > height) { height = y; rise = airtime }
    } while (y > 0)
    printf "{\"height\": %.4f, \"airtime\": %.4f, \"rising_share\": %.4f}\n",
        height, airtime, rise / airtime
}'
