from benchmarks.failures.grouping import HELD_OUT, LEAST_RIGHT, TUNING, Kind, group, read


def test_the_judge_counts_every_error_of_a_split_or_merged_kind_as_wrong():
    grouping = group(
        [
            Kind("right", errors=["KeyError: 'a'", "KeyError: 'a'"]),
            Kind("split", errors=["KeyError: 'b'", "KeyError: 'c'"]),
            Kind("one", errors=["KeyError: 'd'"]),
            Kind("other", errors=["KeyError: 'd'"]),
        ]
    )
    assert (grouping.right, grouping.split, grouping.merged) == (2, ["split"], ["one", "other"])


def test_the_rules_still_group_the_errors_that_they_were_tuned_on():
    grouping = group(read(TUNING))
    assert grouping.right >= LEAST_RIGHT * grouping.errors
    assert grouping.merged == []


def test_no_held_out_error_is_in_the_tuning_set():
    tuning, held_out = ([one for kind in read(path) for one in kind.errors] for path in (TUNING, HELD_OUT))
    assert len(held_out) >= 100
    assert set(held_out).isdisjoint(tuning)
