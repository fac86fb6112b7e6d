"""What a run may still spend."""

from eval_core.errors import CannotJudge


class Budget:
    """The agent calls that a run may still make."""

    def __init__(self, most: int | None) -> None:
        self.most = most
        self.spent = 0

    def take(self) -> bool:
        if self.most is not None and self.spent >= self.most:
            return False
        self.spent += 1
        return True

    def exhausted(self) -> CannotJudge:
        """Why `take` refused."""
        return CannotJudge(f"the run reached its cap of {self.most:,} agent calls")
