"""Everything that differs between a GPU and Numba's simulator, chosen once."""

from typing import TYPE_CHECKING

import numba

if TYPE_CHECKING or numba.config.ENABLE_CUDASIM:
    from asktell_kernels.cuda import _simulator as backend
else:
    from asktell_kernels.cuda import _hardware as backend

xp = backend.xp
BLOCK, WARP, QUAD = backend.BLOCK, backend.WARP, backend.QUAD

# On the host
launch, view, upload, download = backend.launch, backend.view, backend.upload, backend.download
resident_blocks, free_bytes, release = backend.resident_blocks, backend.free_bytes, backend.release
pin = backend.pin
Channel = backend.Channel

# Inside kernels
cuda = backend.cuda
device_function, shared_array = backend.device_function, backend.shared_array
load, store, prefetch = backend.load, backend.store, backend.prefetch
load4, store4, advance = backend.load4, backend.store4, backend.advance
exchange, shuffle = backend.exchange, backend.shuffle
to_half, pack_halves, add_products = backend.to_half, backend.pack_halves, backend.add_products
atomic_add, atomic_min, atomic_max = backend.atomic_add, backend.atomic_min, backend.atomic_max
