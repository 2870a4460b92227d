import numpy as np
import pandas as pd
import pytest

from methodsim import InputError
from methodsim.core import seeds
from methodsim.core.design import label
from methodsim.engine import records, stages
from methodsim.engine.planning import make_plan
from methodsim.reliability import Cell

RNG = np.random.default_rng(0)
VALUES = {
    "number": 1.5,
    "matrix": RNG.random((3, 2)).T,
    "dict": {"a": RNG.random((2, 2, 2)) > 0.5, "b": np.int8([1, 2]), "c": "text", "d": np.zeros(0)},
    "frame": pd.DataFrame({"x": [1.0, np.nan], "group": ["a", "b"], "k": [1, 2]}),
}


@pytest.mark.parametrize("name", VALUES)
def test_a_value_comes_back_as_it_was(tmp_path, name):
    records.write(tmp_path / "f", [{"r": 1}, {"r": 2} | records.flatten("data", VALUES[name])])
    empty, full = (records.unflatten("data", record) for record in records.read(tmp_path / "f"))
    assert empty is None
    if name == "frame":
        pd.testing.assert_frame_equal(full, VALUES[name])
    else:
        np.testing.assert_equal(full, VALUES[name])


def test_arrays_of_any_size_span_many_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "CHUNK_BYTES", 100)
    given = [{"r": size, "x": RNG.random((size, 3))} for size in range(9)] + [{"r": 9}]
    records.write(tmp_path / "f", given)
    np.testing.assert_equal(list(records.read(tmp_path / "f")), given)


def test_a_failed_write_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "CHUNK_BYTES", 1)
    with pytest.raises(InputError, match="y must be returned for every dataset"):
        records.write(tmp_path / "f", [{"x": np.ones(2)}, {"y": np.ones(2)}])
    assert not list(tmp_path.iterdir())


def test_objects_are_refused_rather_than_pickled():
    with pytest.raises(InputError, match=r"data\.model is a object"):
        records.flatten("data", {"model": object()})


def test_the_checksum_sees_order_and_survives_gaps():
    x = np.array([1.0, np.nan, 3.0])
    assert np.isfinite(records.checksum({"x": x}))
    assert records.checksum({"x": x}) != records.checksum({"x": x[::-1]})


def test_seeds_are_fixed_for_good():
    class Later(Cell):
        new_factor: int = 3

    for model in (Cell, Later):
        identity = seeds.cell_identity("reliability", model(N=1000, rho_X=0.6))
        assert seeds.dataset_seed(2027, identity, 1) == "s5b43dd1651c6f102"


def test_another_processor_s_rounding_passes_for_the_same_dataset():
    plan = make_plan([], {"studies": {"reliability": {}}}).studies["reliability"]
    condition = stages.Condition.of(plan, next(iter(plan.cells)))
    record, row = stages.simulate(condition, 1)
    rounded = {k: np.nextafter(v, np.inf) for k, v in record.items() if k != "replicate"}
    assert records.checksum(rounded) != row["checksum"]
    np.testing.assert_equal(stages.regenerate(condition, 1, records.checksum(rounded)), record)
    with pytest.raises(InputError, match="came out differently"):
        stages.regenerate(condition, 2, row["checksum"])


def test_a_level_of_none_is_no_gap():
    assert label(None) == "none" and label((0.5, 1.0)) == "0.5 1"
