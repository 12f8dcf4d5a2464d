from edgewhale.daemon.shedding import Shed, Shedder

MODELS = ["first", "second", "third"]


def changes(shedder, backlog_at, start_s, end_s):
    moments = (tenth / 10 for tenth in range(start_s * 10, end_s * 10))
    return [(now_s, shedder.shed) for now_s in moments if shedder.update(backlog_at(now_s), now_s)]


def test_the_console_goes_first_then_models_from_the_end_and_never_the_first():
    steps = changes(Shedder(MODELS), lambda now_s: now_s, 0, 60)
    assert [shed for _, shed in steps] == [
        Shed(console=True),
        Shed(console=True, models=frozenset({"third"})),
        Shed(console=True, models=frozenset({"second", "third"})),
    ]


def test_a_hiccup_that_is_being_caught_up_costs_no_species():
    steps = changes(Shedder(MODELS), lambda now_s: max(0, 6 - now_s), 0, 60)
    assert [shed for _, shed in steps] == [Shed(console=True), Shed()]


def test_work_that_came_back_too_soon_waits_longer_next_time():
    shedder = Shedder(["only"])
    steps = changes(shedder, lambda _: 0 if shedder.shed.console else 2, 0, 200)
    restored_s = [round(now_s) for now_s, shed in steps if shed == Shed()]
    assert restored_s == [20, 60, 140]
