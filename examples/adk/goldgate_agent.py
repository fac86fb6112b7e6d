"""How goldgate calls the agent. It is yours to edit."""

from google.adk.events import Event
from google.adk.runners import InMemoryRunner
from google.genai.types import ModelContent, UserContent
from shop_agent.agent import root_agent as agent

runner = InMemoryRunner(agent=agent)


async def run(prompt, history, session):
    sessions, ids = runner.session_service, {"user_id": "user", "session_id": session}
    if not await sessions.get_session(app_name=runner.app_name, **ids):
        begun = await sessions.create_session(app_name=runner.app_name, **ids)
        for said in history:
            await sessions.append_event(begun, as_event(said))
    return [event async for event in runner.run_async(new_message=UserContent(prompt), **ids)]


def as_event(said):
    is_text = isinstance(said.get("content"), str) and not said.get("tool_calls")
    if not is_text or said.get("role") not in ("user", "assistant"):
        raise NotImplementedError(f"Teach goldgate_agent.py to pass on this part of the history: {said}")
    if said["role"] == "assistant":
        return Event(author=runner.agent.name, content=ModelContent(said["content"]))
    return Event(author="user", content=UserContent(said["content"]))
