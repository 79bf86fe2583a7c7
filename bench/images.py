"""Times training steps of the image example's network beside PyTorch's, in turns as compare.py does."""

import argparse
import os
import sys

import compare
import tables

STEPS = 10  # of one turn
PEERS = {
    "torch": [],
    "torch channels-last": ["channels-last"],
    "torch compiled": ["channels-last", "compiled"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--networks", nargs="+", choices=["plain", "normalized"], default=["plain", "normalized"]
    )
    parser.add_argument("--precisions", nargs="+", choices=["32", "bf16-mixed"], default=["32", "bf16-mixed"])
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    threads = len(os.sched_getaffinity(0))
    print(f"{tables.processor()}, {threads} threads, batch {args.batch_size}.")
    print(f"Medians of {args.rounds} interleaved rounds, with the quartiles in brackets.", flush=True)
    for network in args.networks:
        for precision in args.precisions:
            job = [network, precision, str(args.batch_size), str(STEPS)]
            commands = {"levin": [str(compare.BENCH.parent / "build/bench/levin_image_step"), *job]}
            peer = [sys.executable, str(compare.BENCH / "image_peer.py"), *job]
            commands |= {name: [*peer, *tuning] for name, tuning in PEERS.items()}
            records = compare.measure(commands, threads, args.rounds)
            for record in records:
                record.seconds = [seconds / STEPS for seconds in record.seconds]
            compare.print_table(f"{network}, {precision}", records, digits=4)


if __name__ == "__main__":
    main()
