import subprocess
import sys


def methodsim(*words, cwd):
    command = [sys.executable, "-m", "methodsim", *words]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_init_never_overwrites(tmp_path):
    assert "methodsim init" in methodsim("run", cwd=tmp_path).stderr
    assert methodsim("init", "new", cwd=tmp_path).returncode == 0
    assert len(list((tmp_path / "new/data/raw").glob("*.csv"))) == 8
    config = tmp_path / "new/config/config.yaml"
    config.write_text("studies: {mine: {kind: reliability}}")
    assert "exists already" in methodsim("init", "new", cwd=tmp_path).stderr
    dry = methodsim("run", "mine", "-n", cwd=tmp_path / "new")
    assert dry.returncode == 0 and "results/mine/report.html" in dry.stdout


def test_replay_names_what_is_missing(tmp_path):
    done = methodsim("replay", "nothing", "c1-r1", cwd=tmp_path)
    assert done.returncode == 1 and done.stderr.startswith("Error: no study 'nothing' has run")
