"""Compiles the same pretraining step from Levin and from JAX for an H100, and compares the compiler's counts.

It needs no GPU, but a CUDA 13 toolkit with cuDNN. Nothing is run, so none of these figures is a time.
"""

import argparse
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import tables
import workload

BENCH = Path(__file__).resolve().parent
TOKENS = 4096  # In a step.
BYTES = {"pred": 1, "u8": 1, "s8": 1, "bf16": 2, "f32": 4, "s32": 4, "u32": 4, "s64": 8, "u64": 8}
ARRAY = re.compile(r"(\w+)\[([\d,]*)\]")
INSTRUCTION = re.compile(r"^\s*(?:ROOT )?%(\S+) = (.+?) ([a-z-]+)\(([^)]*)\)(.*)$", re.MULTILINE)

# As in src/devices/target.cpp.
H100 = """platform_name: 'CUDA' device_description_str: 'h100' dnn_version_info { major: 9 minor: 12 }
runtime_version { major: 13 } gpu_device_info { dnn_version: '9.12.0' cuda_compute_capability { major: 9 }
core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98 device_memory_size: 84934656000
memory_bandwidth: 3352000000000 l2_cache_size: 52428800 shared_memory_per_core: 233472
shared_memory_per_block_optin: 232448 shared_memory_per_block: 49152 threads_per_warp: 32
threads_per_block_limit: 1024 threads_per_core_limit: 2048 registers_per_core_limit: 65536
registers_per_block_limit: 65536 block_dim_limit_x: 2147483647 block_dim_limit_y: 65535
block_dim_limit_z: 65535 }"""


def arrays_in(text: str) -> list[tuple[str, list[int]]]:
    return [(kind, [int(size) for size in sizes.split(",") if size]) for kind, sizes in ARRAY.findall(text)]


def library_calls(entry: str) -> tuple[int, int]:
    """The operations and bytes of cuBLAS's and cuDNN's calls, into which XLA's analysis does not look."""
    types = {name: arrays_in(result) for name, result, *_ in INSTRUCTION.findall(entry)}
    operations = moved = 0
    for name, _, opcode, listed, rest in INSTRUCTION.findall(entry):
        if opcode != "custom-call":
            continue
        operands = [types[operand][0] for operand in re.findall(r"%([^\s,]+)", listed)]
        results = [array for array in types[name] if array[0] not in ("u8", "s8")]  # less the workspace
        moved += sum(BYTES[kind] * math.prod(shape) for kind, shape in operands + results)
        if "__cudnn" in rest:
            operations += (10 if "Backward" in rest else 4) * math.prod(operands[0][1]) * operands[1][1][1]
        elif axes := re.search(r'"lhs_contracting_dimensions":\["(\d)"', rest):
            operations += 2 * math.prod(results[0][1]) * operands[0][1][int(axes[1])]
    return operations, moved


class Compiler:
    def __init__(self, plugin: Path) -> None:
        from jaxlib import xla_client

        api = xla_client.load_pjrt_plugin_dynamically("cuda", str(plugin))
        xla_client.initialize_pjrt_plugin("cuda")
        make_topology: Any = xla_client.make_c_api_device_topology
        self.topology = make_topology(api, "", target_config=H100, topology="1x1x1")
        self.devices: Any = xla_client.DeviceList(tuple(self.topology._make_compile_only_devices()))

    def counts(self, stablehlo: str, kept: Path | None) -> dict[str, float]:
        from jax._src.interpreters import mlir
        from jax.extend.backend import get_backend, get_compile_options
        from jaxlib import xla_client
        from jaxlib.mlir import ir

        flags = {"xla_gpu_cudnn_deviceless_compilation_mode": "CUDNN_DEVICELESS_COMPILATION_AUTO"}
        options = get_compile_options(1, 1, env_options_overrides=flags)
        with mlir.make_ir_context():
            parsed = ir.Module.parse(stablehlo)
        started = time.process_time()
        executable = self.devices[0].client.compile(parsed, self.devices, options)
        seconds = time.process_time() - started

        module, memory = executable.hlo_modules()[0], executable.get_compiled_memory_stats()
        text = module.to_string()
        if kept:
            kept.write_text(text)
        entry = text[text.index("\nENTRY ") :]
        costs = xla_client._xla.hlo_module_cost_analysis(get_backend("cpu"), module)
        operations, moved = library_calls(entry)
        held = memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
        return {
            "GFLOP": (costs["flops"] + operations) / 1e9,
            "GB moved": (costs["bytes accessed"] + moved) / 1e9,
            "peak GB": (held + memory.temp_size_in_bytes) / 1e9,
            "kernels": len(re.findall(r" (?:fusion|custom-call|copy)\(", entry)),
            "of cuDNN": entry.count('"__cudnn$fmha'),
            "compile s": seconds,
        }


def levin_stablehlo(args: argparse.Namespace, recipe: str, length: int, file: Path) -> str:
    """`plan` is ended once it has written the program, which it would go on to compile."""
    flags = {"--recipe": recipe, "--model-size": args.size, "--seq-length": length, "--emit-stablehlo": file}
    flags |= {"--batch-size": TOKENS // length, "--target": "gpu:h100", "--pjrt-plugin": args.plugin}
    with subprocess.Popen(
        [args.levin, "plan", *(str(word) for pair in flags.items() for word in pair)]
    ) as plan:
        while not file.exists() and plan.poll() is None:
            time.sleep(0.1)
        plan.kill()
    return file.read_text()


def compare(args: argparse.Namespace, scratch: Path) -> None:
    import jax_mixed

    compiler = Compiler(args.plugin)
    for recipe in args.recipes:
        for length in args.lengths:
            step = jax_mixed.Step(recipe == "modern", workload.SIZES[args.size], TOKENS // length, length)
            counts = {}
            for name in args.contenders:
                file = scratch / f"{name}-{recipe}-{length}.mlir"
                text = (
                    levin_stablehlo(args, recipe, length, file)
                    if name == "levin"
                    else jax_mixed.stablehlo(step)
                )
                counts[name] = compiler.counts(text, args.keep and args.keep / f"{file.stem}.hlo")
            header = [f"{recipe}, {step.rows} x {length}", *counts[args.contenders[0]]]
            rows = [[name, *(f"{value:.4g}" for value in own.values())] for name, own in counts.items()]
            if len(counts) == 2:
                pairs = zip(counts["levin"].values(), counts["jax"].values(), strict=True)
                rows.append(
                    ["Levin over JAX", *(f"{ours / theirs:.2f}" if theirs else "" for ours, theirs in pairs)]
                )
            tables.print_rows([header, *rows])


def run_without_driver(folder: Path) -> int:
    """Runs this script again, where CUDA's libraries and no_driver.c can be found."""
    libraries = (
        Path(shutil.which("ptxas") or sys.exit("CUDA's ptxas is not on the PATH")).parents[1] / "lib64"
    )
    # A library that needs the stub offers the stub's functions too. The stub's own name is taken.
    stub = libraries.joinpath("stubs/libcuda.so").read_bytes().replace(b"libcuda.so.1", b"libstub.so.1")
    (folder / "libstub.so.1").write_bytes(stub)
    link = ["-Wl,--no-as-needed", str(folder / "libstub.so.1"), "-o", str(folder / "libcuda.so.1")]
    subprocess.run(["cc", "-shared", "-fPIC", str(BENCH / "no_driver.c"), *link], check=True)
    variables = {"LD_LIBRARY_PATH": f"{folder}:{libraries}", "TF_CPP_MIN_LOG_LEVEL": "2"}
    variables |= {"JAX_PLATFORMS": "cpu", "TPU_SKIP_MDS_QUERY": "1"}
    command = [sys.executable, *sys.argv, "--scratch", str(folder)]
    return subprocess.run(command, env=os.environ | variables, check=False).returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plugin", type=Path, required=True, help="xla_cuda_plugin.so")
    parser.add_argument("--recipes", nargs="+", choices=["classic", "modern"], default=["classic", "modern"])
    parser.add_argument("--lengths", nargs="+", type=int, default=[128, 2048])
    parser.add_argument("--size", choices=["small", "base"], default="base")
    parser.add_argument("--contenders", nargs="+", choices=["levin", "jax"], default=["levin", "jax"])
    parser.add_argument("--levin", type=Path, default=BENCH.parent / "build/levin")
    parser.add_argument("--keep", type=Path, help="a folder for the optimized programs")
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.scratch:
        return compare(args, args.scratch)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(run_without_driver(Path(folder)))


if __name__ == "__main__":
    main()
