"""The report's explorer and its long tables, in Chromium, on a constructed sweep of 5,000 cells."""

from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from browser import probed

from methodsim import Study
from methodsim.engine.plan import Cell, Fit, StudyPlan
from methodsim.engine.results import Results, in_memory
from methodsim.reporting import pages, performance
from methodsim.reporting.explorer import explorer

pytestmark = pytest.mark.xdist_group("report")
AWKWARD = "</script><b id='injected'>"
NO_CODE = {"fingerprints": {}, "files": {}}
PROBE = """<script>onload = () => {
  const all = query => [...document.querySelectorAll(query)], seen = {};
  const set = (query, value, type) => {
    all(query)[0].value = value;
    all(query)[0].dispatchEvent(new Event(type, {bubbles: true}));
  };
  const choose = (name, value) => set(`select[name=${name}]`, value, "change");
  const began = performance.now();
  choose("measure", 1); choose("axis", 1); choose("panels", 3); choose("level0", 6);
  seen.milliseconds = (performance.now() - began) / 4;
  seen.panels = all("#explorer svg").length;
  seen.points = all("#explorer circle").length;
  all("#explorer circle").at(-1).dispatchEvent(new Event("pointerover", {bubbles: true}));
  seen.tip = all("[role=tooltip]")[0].innerText;
  all("th")[5].click(); all("th")[5].click();
  seen.largest = all("tbody tr")[0].cells[5].textContent;
  set("input", "N = 100 k=20 welch", "input");
  seen.kept = all(".sortable tbody tr").length;
  seen.injected = all("#injected").length;
  document.title = JSON.stringify(seen);
}</script>"""


def large_sweep():
    rows = product(range(2, 102, 2), range(1, 21), ["a", "b", "c", "d", AWKWARD])
    levels = [dict(zip(["N", "k", "site"], row, strict=True)) for row in rows]
    cells = [Cell(str(i), known, known, "", 100, []) for i, known in enumerate(levels)]
    fits = {name: Fit(name, {}, {}, {name: name}, name, [name]) for name in ("student", "welch")}
    plan = StudyPlan("large", "", 1, cells, ["N", "k", "site"], fits, provenance=NO_CODE)
    agg = pd.DataFrame({"cell": np.arange(10_000) // 2, "method": list(fits) * 5000})
    agg = agg.assign(
        n=100, n_failed=0, up=agg.index / 10, up_se=0.5, down=-agg.index / 10, down_se=0.25
    )
    study = Study(factors={}, simulate=None, methods={})
    tables = {"perf_agg": in_memory(pa.Table.from_pandas(agg))}
    return Results(plan, dict.fromkeys(["up", "down"], "metric"), tables.get, lambda: study)


def test_the_reader_picks_a_view_points_at_a_value_and_sorts_and_filters(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = large_sweep()
    pages.publish(results.plan, "", [explorer(results), *performance.metrics(results)], {}, {})
    seen = probed(tmp_path / "results/large/report.html", PROBE)
    assert (seen["panels"], seen["points"]) == (5, 5 * 20 * 2)
    tip = ["welch: -139.90 (SE 0.25)", "n = 100 of 100", "N = 14", "k = 20", f"site = {AWKWARD}"]
    assert seen["tip"].splitlines() == tip
    assert seen["largest"] == "999.900 (0.500)"  # a row far beyond those that are shown at first
    assert (seen["kept"], seen["injected"]) == (5, 0)
