from benchmarks import flats


def test_a_station_is_placed_in_its_room_unless_another_is_alike(extra):
    extra("embreex")
    rooms = flats.flat([1, 3, 3])
    plan = flats.surveyed(rooms, stations=1)
    outcomes = [flats.placed(flats.station(room, 1), place, plan) for room, place in rooms[:2]]
    assert outcomes[0].endswith("cm off")
    assert outcomes[1] == "refused"
