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


def test_the_cache_is_read_and_written_under_the_lock_and_not_without_one(tmp_path):
    prelude = (
        "import errno, fcntl\ndef flock(*_):\n    print('lock')\n    {}\nfcntl.flock = flock\n"
    )

    def printed(body):
        script.write_text(prelude.format(body) + KERNELS.format(factor=1))
        return subprocess.check_output([sys.executable, script, "f8"], text=True).split()

    script = tmp_path / "kernels.py"
    assert printed("raise OSError(errno.ENOSYS, 'as on Lustre')") == ["lock", "lock", "0"]
    assert not list(tmp_path.rglob("*.nbi"))
    assert printed("pass") == ["lock", "lock", "0"] and list(tmp_path.rglob("*.nbi"))
