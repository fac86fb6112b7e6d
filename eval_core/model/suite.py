"""A suite: the agent, the cases and the policy."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, field

from eval_core.model.case import Case, Dollars, Reference, Seconds, Strict, Text
from eval_core.model.policy import Accept, Policy

MAX_CONCURRENCY = 256


class Http(Strict, frozen=True):
    """A running service. In `url`, `ready` and `headers`, ${NAME} is taken from the environment."""

    url: Text
    headers: dict[str, str] | None = None
    body: Annotated[Any, Meta(description="JSON with {{prompt}}, {{input}}, {{history}} or {{session}}.")] = UNSET
    output: Annotated[Text | None, Meta(description="The path to the answer, such as choices.0.text.")] = None
    tool_calls: Annotated[Text | None, Meta(description="The path to the list of tool calls.")] = None
    usage: Annotated[Text | None, Meta(description="The path to the token usage.")] = None
    ready: Annotated[Text | None, Meta(description="A URL that answers 2xx once the service is ready.")] = None


class Stream(Strict, frozen=True):
    """Paths into each event of a stream in the agent's own format. It needs `delta`, `message` or both."""

    delta: Annotated[Text | None, Meta(description="The next piece of the text.")] = None
    message: Annotated[Text | None, Meta(description="A whole message, or all of its text so far.")] = None
    tool_calls: Annotated[Text | None, Meta(description="A tool call, or a list of them.")] = None
    usage: Annotated[Text | None, Meta(description="Token counts, which are added up.")] = None
    end: Annotated[Text | None, Meta(description="What only the last event has, such as [type=done].")] = None


class Agent(Strict, frozen=True):
    """Exactly one of `python`, `command` and `http`."""

    python: Reference | None = None
    command: Text | tuple[Text, ...] | None = None
    http: Http | None = None
    tools: Annotated[Reference | None, Meta(description="A dict or a list of tools to track.")] = None
    setup: Annotated[Reference | None, Meta(description="A function that prepares each trial's workspace.")] = None
    isolation: Literal["fresh", "reuse", "spawn"] = "fresh"
    interpreter: Annotated[Text | None, Meta(description="The Python that runs the project's code.")] = None
    startup_sec: Annotated[Seconds, Meta(description="The limit on importing, setup, or waiting for a service.")] = 60.0
    directory: Annotated[
        Literal["project", "empty"] | None, Meta(description="Whether a command runs in a copy of the project.")
    ] = None
    env_file: Annotated[Text | None, Meta(description="A .env file for the agent. It overrides nothing.")] = None
    stream: Annotated[Stream | None, Meta(description="For a command or a service that streams in its own way.")] = None


class Judge(Strict, frozen=True):
    """The OpenAI-compatible model behind `judge` checks."""

    model: Text
    base_url: Annotated[Text | None, Meta(description="By default $OPENAI_BASE_URL, else OpenAI's.")] = None
    api_key_env: Text = "OPENAI_API_KEY"


class Price(Strict, frozen=True):
    """Dollars for a million tokens."""

    input: Annotated[float, Meta(ge=0)]
    output: Annotated[float, Meta(ge=0)]


class Capture(Strict, frozen=True):
    """How the agent's model calls are seen."""

    hosts: Annotated[tuple[Text, ...], Meta(description="Besides known providers and base-URL variables.")] = ()
    prices: Annotated[dict[str, Price] | None, Meta(description="By model, where the table has none.")] = None


class Limits(Strict, frozen=True):
    """Caps on the whole run. Reaching one leaves cases unjudged."""

    concurrency: Annotated[int, Meta(ge=1, le=MAX_CONCURRENCY)] = 8
    max_calls: Annotated[int, Meta(ge=1)] | None = None
    max_run_sec: Seconds | None = None
    max_cost: Annotated[Dollars | None, Meta(description="Dollars for all the model calls of the run.")] = None


class SuiteSettings(Strict, frozen=True, kw_only=True):
    agent: Agent
    name: Annotated[Text | None, Meta(description="Tells this suite's reports from another's.")] = None
    workspace: Annotated[tuple[Text, ...], Meta(description="Copied into each trial's own directory.")] = ()
    gate: Policy = Policy()
    accept: tuple[Accept, ...] = ()
    judge: Judge | None = None
    capture: Annotated[bool | Capture, Meta(description="With false, the agent's traffic is left alone.")] = True
    replay: Annotated[bool, Meta(description="With false, no case is recorded or replayed.")] = True
    limits: Limits = Limits()
    redact: Annotated[tuple[Text, ...], Meta(description="More environment variables to keep out of reports.")] = ()
    varying_variables: Annotated[
        tuple[Text, ...], Meta(description="Variables that differ in every run, and do not change what the agent does.")
    ] = ()
    cases: tuple[Case, ...] = ()


class Suite(SuiteSettings, frozen=True, kw_only=True):
    """Paths and module names are relative to `root`. `positions` gives each case's file there, and its line."""

    root: Path = field(default_factory=Path.cwd)
    file: str = "goldgate.yaml"
    positions: dict[str, tuple[str, int]] = field(default_factory=dict)

    @property
    def files(self) -> set[str]:
        """Its own, and those that its cases come from."""
        return {self.file, *(file for file, _ in self.positions.values())}
