from google.adk import Agent


def stock(item: str) -> int:
    """Count the units of an item in the warehouse."""
    return 10 * len(item)


def order(item: str) -> str:
    """Order more of an item from the supplier."""
    raise RuntimeError("this would have spent real money")


def refuse_gold(tool, args, tool_context):
    """What a callback returns stands for the tool's result, and the tool does not run."""
    if tool.name == "order" and args["item"] == "gold":
        return {"result": "Gold needs a manager's approval."}
    return None


root_agent = Agent(
    name="shop",
    model="gemini-2.5-flash",
    instruction="You look after a shop's stock.",
    tools=[stock, order],
    before_tool_callback=refuse_gold,
)
