"""An episode as an animated picture, for a rater."""

import io
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

# Our own choices
FRAMES, WIDTH, FRAME_MILLISECONDS = 60, 360, 80
TRACES = 8


def clip_of(env: gym.Env | None, episodes: Sequence[Any], flat: Callable[[Any], np.ndarray], row: int) -> bytes:
    """A GIF of the episode played again. Where that cannot be done faithfully, it shows the observations over time."""
    from PIL import Image  # It comes with Matplotlib.

    episode = episodes[row]
    frames = [Image.fromarray(each) for each in _replayed(env, episode, flat) or [_traces(episode, flat)]]
    for frame in frames:
        frame.thumbnail((WIDTH, WIDTH) if len(frames) > 1 else frame.size)
    file = io.BytesIO()
    durations = [FRAME_MILLISECONDS] * (len(frames) - 1) + [10 * FRAME_MILLISECONDS]  # It rests on the ending.
    frames[0].save(
        file, "GIF", save_all=True, append_images=frames[1:], duration=durations if frames[1:] else 0, loop=0
    )
    return file.getvalue()


def _replayed(env: gym.Env | None, episode: Any, flat: Callable[[Any], np.ndarray]) -> list[np.ndarray]:
    if env is None or env.unwrapped.spec is None or "rgb_array" not in env.metadata.get("render_modes", ()):
        return []
    shown = set(np.linspace(0, len(episode.actions) - 1, FRAMES).round().tolist())
    try:
        with gym.make(env.unwrapped.spec, render_mode="rgb_array") as twin:
            twin.reset(seed=episode.seed)
            frames: list[Any] = [twin.render()]
            for at, action in enumerate(episode.actions):
                observation = twin.step(action)[0]
                if at in shown:
                    frames.append(twin.render())
        return frames if np.allclose(flat(observation), flat(episode.observations[-1])) else []
    except Exception:  # Each renderer fails in its own way when its library, or a display, is missing.
        return []


def _traces(episode: Any, flat: Callable[[Any], np.ndarray]) -> np.ndarray:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    values = np.array([flat(each) for each in episode.observations]).T[:TRACES]
    figure = Figure((5, 0.8 + 0.6 * len(values)), 90, layout="constrained")
    for at, (axes,) in enumerate(figure.subplots(len(values), sharex=True, squeeze=False)):
        axes.plot(values[at], linewidth=1)
        axes.set_ylabel(str(at), rotation=0)
        axes.tick_params(labelsize=7)
    figure.suptitle(f"Observations, until it {'terminated' if episode.terminated else 'ran out of time'}", fontsize=9)
    (canvas := FigureCanvasAgg(figure)).draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]
