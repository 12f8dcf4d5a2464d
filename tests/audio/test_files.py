import struct

import numpy as np
import pytest
import soundfile

from edgewhale.audio.files import UnreadableAudioError, open_audio, read_audio

SOUND = np.random.default_rng(0).integers(-9000, 9000, (2, 40_000)).astype(np.float32) / 2**15


def saved(path, subtype="PCM_16", format=None, rate_hz=2000):
    soundfile.write(path, SOUND.T, rate_hz, subtype, format=format)
    return path


@pytest.mark.parametrize(
    ("format", "subtype"),
    [
        ("WAV", "PCM_16"),
        ("WAV", "FLOAT"),
        ("WAVEX", "PCM_24"),
        ("RF64", "PCM_32"),
        ("FLAC", "PCM_16"),
        ("FLAC", "PCM_24"),
        ("AIFF", "PCM_16"),
    ],
)
class TestEveryContainer:
    def test_gives_the_same_samples_in_any_chunks(self, tmp_path, format, subtype):
        file = open_audio(saved(tmp_path / "a.wav", subtype, format))
        assert (file.rate_hz, file.channels, file.seconds, file.cut_short) == (2000, 2, 20, False)
        np.testing.assert_array_equal(file.read(), SOUND)
        part = np.hstack(list(file.chunks(777, start=5000, stop=30_001)))
        np.testing.assert_array_equal(part, SOUND[:, 5000:30_001])

    def test_cut_short_is_read_as_far_as_it_goes(self, tmp_path, format, subtype):
        path = saved(tmp_path / "a.wav", subtype, format)
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        file = open_audio(path)
        assert file.cut_short
        assert 15_000 < file.frames <= 20_000
        np.testing.assert_array_equal(file.read(), SOUND[:, : file.frames])


@pytest.mark.parametrize(("riff_size", "length"), [(0, 0), (8, 0), (36, 0), (8036, 8000)])
def test_a_wav_whose_final_length_was_never_written_is_read_whole(tmp_path, riff_size, length):
    path = saved(tmp_path / "a.wav")
    data = bytearray(path.read_bytes())
    data[4:8], data[40:44] = struct.pack("<I", riff_size), struct.pack("<I", length)
    path.write_bytes(data)
    np.testing.assert_array_equal(read_audio(path), SOUND)


def test_a_wav_past_four_gigabytes_is_read_to_its_end(tmp_path):
    path = saved(tmp_path / "a.wav")
    audio = path.read_bytes()[44:]
    with path.open("r+b") as file:
        file.seek(44 + 2**32)
        file.write(audio)
    np.testing.assert_array_equal(open_audio(path).read(start=2**30), SOUND)


def test_a_flac_that_states_no_length_is_read(tmp_path):
    path = saved(tmp_path / "a.flac")
    data = bytearray(path.read_bytes())
    data[22:26] = bytes(4)
    path.write_bytes(data)
    np.testing.assert_array_equal(read_audio(path)[:, :39_999], SOUND[:, :39_999])


def test_vendors_chunks_before_and_after_the_audio_are_not_audio(tmp_path):
    path = saved(tmp_path / "a.wav")
    data, chunk = path.read_bytes(), b"conf" + struct.pack("<I", 460) + b"x" * 460
    path.write_bytes(data[:36] + chunk + data[36:] + chunk)
    assert not open_audio(path).cut_short
    np.testing.assert_array_equal(read_audio(path), SOUND)


def test_a_flac_damaged_midway_is_never_spliced(tmp_path):
    path = saved(tmp_path / "a.flac")
    data = bytearray(path.read_bytes())
    data[30_000:50_000] = bytes(20_000)
    path.write_bytes(data)
    with pytest.raises(UnreadableAudioError, match=r"a\.flac"):
        read_audio(path)


def test_a_whole_file_comes_at_the_rate_asked_for(tmp_path):
    assert read_audio(saved(tmp_path / "a.wav"), 1000).shape == (2, 20_000)


def test_a_file_that_cannot_be_read_is_named_with_the_cause(tmp_path):
    (tmp_path / "notes.wav").write_text("not a sound")
    saved(tmp_path / "fast.wav", rate_hz=5_000_000)
    causes = {"notes.wav": "not readable as audio", "gone.wav": "No such file", "fast.wav": "limit"}
    for name, cause in causes.items():
        with pytest.raises(UnreadableAudioError, match=f"{name}.*{cause}"):
            open_audio(tmp_path / name)


@pytest.mark.parametrize("format", ["WAV", "RF64", "FLAC", "AIFF"])
def test_a_damaged_header_is_read_or_refused_and_never_crashes(tmp_path, format):
    rng = np.random.default_rng(0)
    path = saved(tmp_path / "a", format=format)
    intact = np.frombuffer(path.read_bytes(), np.uint8)
    refused = 0
    for _ in range(60):
        data = intact.copy()
        data[rng.integers(0, 100, 3)] = rng.integers(0, 256, 3)
        path.write_bytes(data.tobytes())
        try:
            file = open_audio(path)
            assert file.read().shape == (file.channels, file.frames)
        except UnreadableAudioError:
            refused += 1
    assert 0 < refused < 60
