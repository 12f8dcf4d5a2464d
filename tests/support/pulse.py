"""A sound card with no hardware: a private PulseAudio, whose sink's monitor ALSA can capture."""

import os
import signal
import subprocess
import time
from pathlib import Path


class Card:
    """Programs run with `HOME` set to `home` see it as the input device `name`.

    Freezing its server is a stall, and killing it is an unplug.
    """

    def __init__(self, home: Path, name: str, pcm_format="s16le", rate_hz=48000, channels=1):
        self.name = name
        self._folder = home / name
        self._folder.mkdir()
        self._socket = self._folder / "socket"
        self._spec = (pcm_format, rate_hz, channels)
        self._server = self._player = self._sound = None
        with (home / ".asoundrc").open("a") as file:
            file.write(
                f'pcm.{name} {{ type pulse server "unix:{self._socket}" device "sea.monitor" }}\n'
            )
        self._environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "PULSE_RUNTIME_PATH": str(self._folder),
        }

    def plug_in(self, playing=None):
        """It plays a sound file from its start: this one, or else the last."""
        self._sound = playing or self._sound
        pcm_format, rate_hz, channels = self._spec
        self._socket.unlink(missing_ok=True)
        # Without rewinds the sink works in short steps, so a new reader doesn't wait two seconds.
        sink = f"sink_name=sea format={pcm_format} rate={rate_hz} channels={channels} norewinds=1"
        self._server = self._start(
            "pulseaudio",
            "-n",
            "--exit-idle-time=-1",
            "--use-pid-file=no",
            "--disable-shm",
            f"--load=module-null-sink {sink}",
            f"--load=module-native-protocol-unix auth-anonymous=1 socket={self._socket}",
        )
        while not self._socket.exists():
            assert self._server.poll() is None, "pulseaudio did not start"
            time.sleep(0.05)
        self._player = self._start("paplay", "-s", f"unix:{self._socket}", "-d", "sea", self._sound)

    def stall(self):
        self._server.send_signal(signal.SIGSTOP)

    def resume(self):
        self._server.send_signal(signal.SIGCONT)

    def unplug(self):
        for process in (self._server, self._player):
            if process:
                process.kill()
                process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.unplug()

    def _start(self, *command):
        return subprocess.Popen(command, env=self._environment, stderr=subprocess.DEVNULL)
