"""Audio, time-series and reinforcement-learning pipelines."""

from __future__ import annotations

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from tests.conformance.checks import Close, Exact
from tests.conformance.fixtures import SAMPLE_RATE
from tests.conformance.pipelines import AUTOTUNE, Dataset, Features, files, fit, pipeline


@pipeline(Close(atol=1e-3))
def speech_log_mel(data: Path) -> Dataset:
    """Keyword spotting: WAV to STFT to log-mel, labelled by the name of the folder."""

    def featurize(path: Tensor) -> tuple[Tensor, Tensor]:
        audio, _ = tf.audio.decode_wav(tf.io.read_file(path), desired_channels=1)
        samples = fit(tf.squeeze(audio, -1), 2000)
        magnitudes = tf.abs(tf.signal.stft(samples, 200, 80, fft_length=256))
        to_mel = tf.signal.linear_to_mel_weight_matrix(20, 129, SAMPLE_RATE, 60.0, 3800.0)
        label = tf.argmax(tf.strings.split(path, "/")[-2] == ["go", "no", "yes"])
        return tf.math.log(magnitudes @ to_mel + 0.01), label

    paths = Dataset.from_tensor_slices(files(data / "speech", "*/*.wav"))
    return paths.map(featurize, AUTOTUNE).batch(4)


@pipeline(Exact())
def keras_timeseries(data: Path) -> Dataset:
    """The graph that Keras builds for sliding windows over an array."""
    readings = np.load(data / "weather/readings.npy")
    return keras.utils.timeseries_dataset_from_array(
        readings[:-12], readings[12:, 0], 6, sampling_rate=2, batch_size=8, shuffle=True, seed=3
    )


@pipeline(Close(atol=1e-5))
def forecast_windows(data: Path) -> Dataset:
    """The guide's window and flat_map idiom, over a series that a scan has detrended."""

    def detrend(average: Tensor, reading: Tensor) -> tuple[Tensor, Tensor]:
        average = 0.9 * average + 0.1 * reading
        return average, reading - average

    series = Dataset.from_tensor_slices(np.load(data / "weather/readings.npy"))
    windows = series.scan(tf.zeros([3]), detrend).window(8, shift=3, drop_remainder=True)
    spans = windows.flat_map(lambda window: window.batch(8))
    return spans.map(lambda span: tuple(tf.split(span, [6, 2]))).batch(5)


@pipeline(Close(atol=1e-5))
def rlds_transitions(data: Path) -> Dataset:
    """RLDS: each episode holds a dataset of steps, which is reduced and paired up."""
    spec = {
        "id": tf.io.FixedLenFeature([], tf.int64),
        "steps/state": tf.io.FixedLenSequenceFeature([4], tf.float32, allow_missing=True),
        "steps/action": tf.io.FixedLenSequenceFeature([2], tf.float32, allow_missing=True),
        "steps/reward": tf.io.FixedLenSequenceFeature([], tf.float32, allow_missing=True),
        "steps/is_last": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True),
    }

    def parse(record: Tensor) -> tuple[Tensor, Dataset]:
        parsed = tf.io.parse_single_example(record, spec)
        episode_id = parsed.pop("id")
        steps = {name.removeprefix("steps/"): value for name, value in parsed.items()}
        return episode_id, Dataset.from_tensor_slices(steps)

    def transitions(episode_id: Tensor, steps: Dataset) -> Dataset:
        total = steps.reduce(0.0, lambda so_far, step: so_far + step["reward"])

        def join(step: Features, following: Features) -> Features:
            done = tf.cast(following["is_last"], tf.bool)
            extras = {"episode": episode_id, "return": total, "done": done}
            return step | extras | {"next_state": following["state"]}

        return Dataset.zip(steps, steps.skip(1)).map(join)

    episodes = tf.data.TFRecordDataset(files(data / "episodes")).map(parse)
    return episodes.flat_map(transitions).batch(4)
