from common import TOOLS, finish, pieces
from google.adk.agents import Agent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.runners import InMemoryRunner
from google.genai import types

runner = InMemoryRunner(Agent(name="shop", model="gemini-2.5-flash", tools=list(TOOLS.values())), app_name="shop")


def run(prompt):
    session = finish(runner.session_service.create_session(app_name="shop", user_id="me"))
    events = (runner.run_async if "async" in prompt else runner.run)(
        user_id="me",
        session_id=session.id,
        new_message=types.UserContent(prompt),
        run_config=RunConfig(streaming_mode=StreamingMode.SSE if "streamed" in prompt else StreamingMode.NONE),
    )
    return finish(pieces(events))[-1].content.parts[0].text
