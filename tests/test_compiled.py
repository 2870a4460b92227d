import subprocess
import sys

KERNELS = """
import sys
import numpy as np
from methodsim.stats.compiled import kernel

@kernel
def total(x):
    return x.sum() * {factor}

for dtype in sys.argv[1:]:
    assert total(np.arange(4, dtype=dtype)) == 6 * {factor}
print(sum(total.stats.cache_hits.values()))
"""


def test_jobs_that_compile_at_once_leave_a_sound_cache(tmp_path):
    script, dtypes = tmp_path / "kernels.py", ["f8", "i4", "f4"]
    for factor in (1, 10):  # and an edit renews it
        script.write_text(KERNELS.format(factor=factor))
        jobs = [subprocess.Popen([sys.executable, script, dtype]) for dtype in dtypes]
        assert [job.wait() for job in jobs] == [0, 0, 0]
        hits = subprocess.check_output([sys.executable, script, *dtypes])
        assert int(hits) == len(dtypes)
