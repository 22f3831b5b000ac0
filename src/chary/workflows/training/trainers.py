"""What chary knows of TRL's trainer, without importing it."""

from collections.abc import Callable, Mapping
from typing import Any


def is_evaluating(arguments: Mapping[str, Any]) -> bool:
    """TRL says nothing of this, but `log_metric` is a method of the trainer, whose model knows."""
    trainer = getattr(arguments.get("log_metric"), "__self__", None)
    return getattr(getattr(trainer, "model", None), "training", True) is False


def step_of(arguments: Mapping[str, Any]) -> tuple[int | None, int | None]:
    """The step, from 0, and how many there will be; each if the trainer says."""
    state = arguments.get("trainer_state")
    steps = getattr(state, "max_steps", None)
    return getattr(state, "global_step", None), steps if steps and steps > 0 else None


class StopWhen:
    """A trainer's callback, which saves a checkpoint and stops once a condition holds."""

    def __init__(self, condition: Callable[[], bool]) -> None:
        self.condition = condition

    def on_step_end(self, args: object, state: object, control: Any, **_: object) -> None:
        if self.condition():
            control.should_save = True
            control.should_training_stop = True

    def __getattr__(self, name: str) -> Callable[..., None]:
        if not name.startswith("on_"):  # A trainer calls every event on every callback.
            raise AttributeError(name)
        return lambda *arguments, **options: None
