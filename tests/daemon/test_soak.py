from bench.soak import check_stamps, soak


def test_memory_threads_handles_and_stamps_stay_flat_over_two_hours_of_audio():
    check_stamps(soak(laps=7, rate_hz=1000, channels=1), laps=7)
