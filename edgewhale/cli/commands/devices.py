import typer

from edgewhale.errors import EdgewhaleError


def command() -> None:
    """List the sound inputs. Give any unique part of a name as a source's device."""
    try:
        import sounddevice
    except OSError as error:
        raise EdgewhaleError(f"{error}; install it, on Debian as libportaudio2") from None
    inputs = [device for device in sounddevice.query_devices() if device["max_input_channels"]]
    if not inputs:
        typer.echo(
            "No free sound input. Plug one in, stop whatever is using it, or join the audio group.",
            err=True,
        )
        return
    print(f"{'channels':>8}  {'rate_hz':>7}  device")
    for device in inputs:
        rate_hz = round(device["default_samplerate"])
        print(f"{device['max_input_channels']:>8}  {rate_hz:>7}  {device['name']}")
