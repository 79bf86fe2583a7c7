"""HTTP clients that cost little, since they share the cores with the server."""

import asyncio
import collections
import itertools
import json
import random
import re
import socket
import struct
import time
from collections.abc import Coroutine
from pathlib import Path

Link = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def request_for(text: str) -> bytes:
    return request_with(json.dumps({"inputs": text}).encode())


def request_with(body: bytes) -> bytes:
    return (
        b"POST /embed HTTP/1.1\r\nHost: localhost\r\n"
        b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    )


async def connect(port: int) -> Link:
    return await asyncio.open_connection("127.0.0.1", port)


async def exchange(link: Link, request: bytes) -> tuple[int, bytes]:
    reader, writer = link
    writer.write(request)
    head = await reader.readuntil(b"\r\n\r\n")
    length = int(head.lower().partition(b"content-length:")[2].partition(b"\r")[0])
    return int(head[9:12]), await reader.readexactly(length)


async def closed_loop(port: int, texts: list[str], clients: int, seconds: float) -> tuple[float, list[float]]:
    """Each client asks again as soon as it has an answer. Gives answers a second, and their latencies."""
    requests, latencies = itertools.cycle([request_for(text) for text in texts]), []
    started = time.perf_counter()

    async def client() -> None:
        link = await connect(port)
        while (sent := time.perf_counter()) < started + seconds:
            status, body = await exchange(link, next(requests))
            if status != 200:
                raise RuntimeError(body)
            latencies.append(time.perf_counter() - sent)
        link[1].close()

    await asyncio.gather(*(client() for _ in range(clients)))
    return len(latencies) / (time.perf_counter() - started), latencies


BAD_REQUESTS = [
    (request_with(b'{"inputs": "a'), 400),
    (request_with(b'{"inputs": "\xff"}'), 400),
    (request_with(b'{"inputs": {"a": 1}}'), 422),
    (request_with(b"[" * 200_000), 413),
    (request_with(b" " * 16_500_000), 413),
    (request_with(json.dumps({"inputs": ["a"] * 3000}).encode()), 413),
    (b"GET /absent HTTP/1.1\r\n\r\n", 404),
    (b"\x00\x01 not HTTP\r\n\r\n", 400),
]


class Soak:
    """Good requests at a fixed rate, whatever comes back, among bad, slow and dropped ones."""

    def __init__(self, port: int, process_id: int) -> None:
        self.port, self.process_id = port, process_id
        self.counts: collections.Counter[str] = collections.Counter()
        self.right: dict[bytes, bytes] = {}
        self.idle: list[Link] = []
        self.draws = random.Random(0)

    async def learn(self, texts: list[str]) -> None:
        """The answer to each text alone, which any later one must equal byte for byte."""
        link = await connect(self.port)
        for request in map(request_for, texts):
            self.right[request] = (await exchange(link, request))[1]
        link[1].close()

    async def good(self, request: bytes) -> str:
        link = self.idle.pop(0) if self.idle else await connect(self.port)
        status, body = await exchange(link, request)
        self.idle.append(link)
        if status == 429:
            return "good, refused with 429"
        return "good, answered rightly" if body == self.right[request] else "WRONG answer"

    async def bad(self) -> str:
        request, expected = self.draws.choice(BAD_REQUESTS)
        link = await connect(self.port)
        status, _ = await exchange(link, request)
        link[1].close()
        return "bad, refused" if status in (expected, 429) else "WRONG refusal"

    async def slow(self, request: bytes) -> str:
        link = await connect(self.port)
        status, _ = await exchange(link, request[: self.draws.randrange(len(request))])
        link[1].close()
        return "slow, given 408" if status == 408 else "WRONG time-out"

    async def dropped(self, request: bytes) -> str:
        _, writer = await connect(self.port)
        writer.write(request[: self.draws.choice([len(request), self.draws.randrange(len(request))])])
        await asyncio.sleep(self.draws.random())
        reset = struct.pack("ii", self.draws.randrange(2), 0)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, reset)
        writer.close()
        return "dropped"

    async def count(self, client: Coroutine[None, None, str]) -> None:
        try:
            self.counts[await client] += 1
        except (OSError, asyncio.IncompleteReadError) as error:
            self.counts[f"WRONG: {type(error).__name__}"] += 1

    def resident_mebibytes(self) -> float:
        return (
            int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.process_id}/status").read_text())[0]) / 1024
        )

    async def run(self, rate: float, seconds: float) -> list[float]:
        """Gives the server's memory after each tenth of the time."""
        requests, memory = list(self.right), list[float]()
        started, sent = time.perf_counter(), 0
        async with asyncio.TaskGroup() as clients:
            while len(memory) < 10:
                await asyncio.sleep(0.005)
                passed = time.perf_counter() - started
                while sent < rate * passed:
                    sent += 1
                    request = self.draws.choice(requests)
                    clients.create_task(self.count(self.good(request)))
                    if sent % 50 == 0:
                        for other in (self.bad(), self.slow(request), self.dropped(request)):
                            clients.create_task(self.count(other))
                if passed >= seconds * (len(memory) + 1) / 10:
                    memory.append(self.resident_mebibytes())
        return memory
