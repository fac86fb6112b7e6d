"""Whether a suite's agent is captured, and the proxy for it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from eval_core.log import log
from eval_core.model.suite import Capture, Suite
from eval_core.portable.trust import BUNDLE_VARIABLES
from eval_core.project.environment import Environment
from eval_core.project.paths import folders_up
from eval_core.store import secret_files

if TYPE_CHECKING:
    from eval_core.capture.proxy import Proxy


def open_proxy(suite: Suite, environment: Environment, keys: Iterable[str]) -> "tuple[Proxy | None, str]":
    """With none, the reason why, unless that goes without saying."""
    if suite.capture is False or suite.agent.http:
        log.info("Not capturing model calls: %s", "the agent is a service" if suite.agent.http else "`capture: false`")
        return None, ""
    from eval_core.capture.destinations import Destinations
    from eval_core.capture.network import PROXY_VARIABLES, Network, variable
    from eval_core.capture.proxy import Proxy

    settings = suite.capture if isinstance(suite.capture, Capture) else Capture()
    destinations, bundles, why_not = Destinations(settings.hosts), [], ""
    destinations.learn(environment.variables)
    in_files: dict[str, str] = {}
    # The agent may load any of these, and a loader leaves alone the variables that we have set.
    for file in secret_files.env_files(folders_up(suite.root)):
        variables = secret_files.variables_in(file)
        destinations.learn(variables)
        in_files |= variables
        bundles += [str(file.parent / variables[name]) for name in BUNDLE_VARIABLES if name in variables]
        its_own = [name for name in PROXY_VARIABLES if variable(variables, name)]
        if file.name == ".env" and not all(variable(environment.variables, name) for name in its_own):
            why_not = "`.env` names a proxy, which goldgate's would displace; set `agent.env_file: .env`, or export it"
    network = Network(environment.variables, bundles)
    if not network.can_be_followed:
        why_not = "the agent's own proxy is not an HTTP proxy, so goldgate cannot pass traffic on to it"
    if why_not:
        log.info("Not capturing model calls: %s", why_not)
        return None, why_not
    return Proxy(settings, destinations, network, in_files | environment.variables, keys), ""
