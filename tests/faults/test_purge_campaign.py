"""A short run of the campaign that `python -m tests.faults.purge` runs in full."""

from tests.faults.purge import kill_points, new_stage, run_schedule


def test_the_invariants_hold_under_faults():
    with new_stage() as stage:
        points = kill_points(stage)
        around_a_delete = [
            seed
            for seed, (delivery, (kind, _, _)) in enumerate(points)
            if delivery == 1 and "purge-delete" in kind
        ]
        assert len(around_a_delete) == 2
        events = [
            run_schedule(stage, seed, points) for seed in (*around_a_delete, *range(200, 205))
        ]
    assert sum(each["kills"] for each in events) > len(around_a_delete)
    assert sum(each["concurrent writes"] for each in events) > 0


def test_they_hold_for_a_batch_that_redacts():
    with new_stage(batches=True) as stage:
        points = kill_points(stage)
        deletes = [seed for seed, (_, (kind, _, _)) in enumerate(points) if "purge-delete" in kind]
        events = [run_schedule(stage, seed, points) for seed in (*deletes[-2:], 400, 401, 402)]
    assert sum(each["kills"] for each in events) > 2


def test_they_hold_with_two_people_and_a_restore_by_the_worker():
    with new_stage(approvals=True) as stage:
        points = kill_points(stage)
        inserts = [seed for seed, (_, (kind, _, _)) in enumerate(points) if "purge-restore" in kind]
        events = [run_schedule(stage, seed, points) for seed in (*inserts[-2:], 600, 601, 602)]
    assert sum(each["kills"] for each in events) > 2
    assert all(each["restores by the worker"] for each in events[:2])
