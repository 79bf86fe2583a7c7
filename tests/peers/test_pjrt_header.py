"""A build gets PJRT's header on each processor that Levin supports, and so can use TPUs and GPUs there."""

import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
PACKAGE = "xla_plugins/xla_cpu_pjrt"
ELF_MACHINES = {"x86_64": 62, "aarch64": 183}


@pytest.mark.parametrize("processor", ELF_MACHINES)
def test_pip_gives_the_wheels_build_the_header(processor, tmp_path):
    requires = map(
        Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"]["requires"]
    )
    (package,) = (own for own in requires if own.name == "xla-cpu-pjrt")
    assert package.marker.evaluate({"platform_machine": processor})
    flags = ["--quiet", "--no-deps", "--only-binary=:all:", f"--platform=manylinux_2_27_{processor}"]
    wanted = f"{package.name}{package.specifier}"
    subprocess.run([sys.executable, "-m", "pip", "download", *flags, "--dest", tmp_path, wanted], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert f"{PACKAGE}/include/pjrt_c_api.h" in wheel.namelist()


@pytest.mark.parametrize("processor", ELF_MACHINES)
def test_the_script_fetches_the_header_and_a_plugin_for_the_processor(processor, tmp_path):
    (tmp_path / "uname").write_text(f"#!/bin/sh\necho {processor}\n")
    (tmp_path / "uname").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "XDG_CACHE_HOME": str(tmp_path)}
    fetched = subprocess.check_output([ROOT / "scripts/fetch-pjrt"], env=environment, text=True)
    package = Path(fetched.strip()) / PACKAGE
    assert (package / "include/pjrt_c_api.h").is_file()
    with (package / "xla_cpu_pjrt.so").open("rb") as plugin:
        assert plugin.read(20)[18] == ELF_MACHINES[processor]
