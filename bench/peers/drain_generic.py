"""A bare drain with standard getters: the least that one stream through any driver can take."""

from functools import partial

from bench.peers import drain

land = partial(drain.land, text_as_bytes=False)
