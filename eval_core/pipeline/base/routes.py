"""Where a trial's model calls went: the part of an agent that a variable or a gateway can change under any commit."""

from eval_core.capture.providers import is_provider
from eval_core.model.bill import billable
from eval_core.model.model_call import ModelCall
from eval_core.model.recording import Surroundings
from eval_core.model.trace import Trace
from eval_core.suite.fingerprints import digest

MOST_ROUTES = 20
# These name a conversation or its owner, and so differ from trial to trial.
_LABELS = {"previous_response_id", "conversation", "user", "metadata", "prompt_cache_key", "safety_identifier"}


def answered_calls(trace: Trace) -> list[ModelCall]:
    return [call for turn in trace.turns for call in billable(turn.model_calls) if not call.failure]


def routes_in(trace: Trace) -> set[str]:
    """A digest of each call's endpoint, model and settings, and at a gateway of the model that answered."""
    return set(map(_route_of, answered_calls(trace)))


def route_through(surroundings: Surroundings) -> str:
    """Stored among a commit's routes, which outlast its recordings."""
    return digest([sorted(surroundings.variables.items()), sorted((surroundings.files or {}).items())])


def models_behind_gateways(trace: Trace) -> set[tuple[str | None, str | None]]:
    """Each model that was asked for at a host which is no known provider, with the one that its reply names."""
    return {(call.model, call.served_by) for call in answered_calls(trace) if not is_provider(call.host)}


def _route_of(call: ModelCall) -> str:
    """A provider that puts a newer model behind the same name has drifted, which is no change of route."""
    settings = sorted(item for item in call.settings.items() if item[0] not in _LABELS)
    return digest([call.host, call.model, settings, None if is_provider(call.host) else call.served_by])
