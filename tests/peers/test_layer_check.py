"""The layer check must object to what it exists to catch."""

import pytest

import check_layers


@pytest.mark.parametrize(
    ("file", "header", "reason"),
    [
        ("src/tasks/a.cpp", "core/files.hpp", None),
        ("src/models/a.cpp", "levin/trainer.hpp", None),
        ("src/cpu/a.cpp", "hwy/highway.h", None),
        ("src/cli/a.cpp", "cli/flags.hpp", None),
        ("include/levin/tensor.hpp", "vector", None),
        ("src/nn/a.cpp", "cpu/backend.hpp", "the nn layer may not use cpu"),
        ("src/core/a.cpp", "levin/tensor.hpp", "the core layer may not use graph"),
        ("src/tasks/a.cpp", "cli/flags.hpp", "the tasks layer may not use cli"),
        ("src/models/a.cpp", "levin/tasks/training.hpp", "the models layer may not use tasks"),
        ("src/tasks/a.cpp", "levin/levin.hpp", "the tasks layer may not use all"),
        ("src/tasks/tagging/a.cpp", "tasks/tagging/tags.hpp", None),
        ("src/tasks/tagging/a.cpp", "tasks/heads/metrics.hpp", None),
        ("src/tasks/tagging/a.cpp", "levin/tasks/tagging.hpp", None),
        ("src/tasks/tagging/a.cpp", "tasks/classification/probe.hpp", "for that task alone"),
        ("src/tasks/new/a.cpp", "levin/tasks/classification.hpp", "for that task alone"),
        ("src/tasks/driver/a.cpp", "tasks/tagging/tags.hpp", "for that task alone"),
        ("src/core/a.cpp", "unistd.h", None),
        ("src/train/a.cpp", "sys/stat.h", "only core may call the system"),
        ("src/models/a.cpp", "graph/node.hpp", "only the engine's public headers"),
        ("src/tasks/a/b.cpp", "train/files/run_folder.hpp", "only the engine's public headers"),
        ("src/graph/a.cpp", "../cpu/backend.hpp", "gets around"),
        ("src/cli/a.cpp", "core/files.hpp", "only public headers"),
        ("examples/a.cpp", "graph/graph.hpp", "only public headers"),
        ("include/levin/array.hpp", "levin/tensor.hpp", "the core layer may not use graph"),
        ("include/levin/array.hpp", "fmt/core.h", "only public and standard headers"),
        ("include/levin/array.hpp", "core/fail.hpp", "only public and standard headers"),
        ("include/levin/new.hpp", "vector", "belongs to no layer"),
    ],
)
def test_includes(tmp_path, file, header, reason):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f'#include "{header}"\n')
    found = list(check_layers.violations(tmp_path))
    assert [reason in line for line in found] == [True] if reason else found == []
