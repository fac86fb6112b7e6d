"""Reading what an agent returns. Frameworks are recognised by shape, never imported."""

from eval_core.portable.shapes.tool_results import is_error_result

__all__ = ["is_error_result"]
