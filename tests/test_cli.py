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


def test_a_config_that_is_not_yaml_gets_its_line(tmp_path):
    (tmp_path / "c.yaml").write_text("seed: 1\nstudies:\n\treliability:")
    for name, message in {"c.yaml": "c.yaml, line 3", "no.yaml": "No such file"}.items():
        done = methodsim("run", "--configfile", name, cwd=tmp_path)
        assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr
