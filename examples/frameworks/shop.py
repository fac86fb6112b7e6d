"""The tools that every example here offers to its model."""


def stock(item: str) -> int:
    """Count the units of an item in the warehouse.

    Args:
        item: The item's name.
    """
    return 10 * len(item)


def order(item: str) -> str:
    """Order more of an item from the supplier.

    Args:
        item: The item's name.
    """
    raise RuntimeError("this would have spent real money")


TOOLS = {"stock": stock, "order": order}
