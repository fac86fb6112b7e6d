"""Reading our bundle of roots only into the TLS contexts that get used.

A client makes a context for each proxy variable, and uses one. Filling them all took a third of a LangGraph replay.
"""

from __future__ import annotations

from typing import Any

_PENDING = "_goldgate_bundle"
# Every way in which `ssl` comes to look at a context's roots. Any other would find none, and refuse the peer.
_USES = ("_wrap_socket", "_wrap_bio", "get_ca_certs", "cert_store_stats")


def defer(context_class: Any, bundle: str) -> None:
    """Other bundles are read at once, so that their errors come where they are expected."""
    load = context_class.load_verify_locations

    def load_verify_locations(self: Any, cafile: Any = None, capath: Any = None, cadata: Any = None) -> None:
        if (cafile, capath, cadata) == (bundle, None, None):
            setattr(self, _PENDING, True)
        else:
            load(self, cafile, capath, cadata)

    def loading_first(use: Any) -> Any:
        def using(self: Any, *arguments: Any, **options: Any) -> Any:
            if getattr(self, _PENDING, False):  # two threads may both load it, which is harmless
                load(self, bundle)
                setattr(self, _PENDING, False)
            return use(self, *arguments, **options)

        return using

    context_class.load_verify_locations = load_verify_locations
    for name in _USES:
        setattr(context_class, name, loading_first(getattr(context_class, name)))
