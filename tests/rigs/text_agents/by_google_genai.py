from common import TOOLS, pieces, ready
from google import genai

client = genai.Client()


async def run(prompt):
    """The client runs the tools itself."""
    models = client.aio.models if "async" in prompt else client.models
    request = {"model": "gemini-2.5-flash", "contents": prompt, "config": {"tools": list(TOOLS.values())}}
    if "streamed" in prompt:
        return "".join(piece.text or "" for piece in await pieces(models.generate_content_stream(**request)))
    return (await ready(models.generate_content(**request))).text
