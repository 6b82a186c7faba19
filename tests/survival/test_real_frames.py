from benchmarks.results.real_frames import score


def test_perception_carries_over_to_real_frames(shared_data):
    assert [figure for figure in score(shared_data / "real-frames") if not figure.met] == []
