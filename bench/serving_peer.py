"""sentence-transformers behind FastAPI, as a contender of serving.py. `PEER_MODE` says how it is run.

plain     a request at a time, on the event loop
threads   each request on one of FastAPI's threads
batched   whatever requests are waiting, as one batch
"""

import asyncio
import json
import os
from typing import Any

from fastapi import FastAPI, Response
from pydantic import BaseModel
from sentence_transformers import SentenceTransformer

app = FastAPI()
model = SentenceTransformer(os.environ["PEER_MODEL"], device="cpu")
waiting: list[tuple[str, asyncio.Future[Any]]] = []
workers: set[asyncio.Task[None]] = set()


class Request(BaseModel):
    inputs: str


def respond(vector: Any) -> Response:
    return Response(json.dumps([vector.tolist()]), media_type="application/json")


def threads(request: Request) -> Response:
    return respond(model.encode(request.inputs))


async def plain(request: Request) -> Response:
    return threads(request)


async def work() -> None:
    while waiting:
        texts, answers = zip(*waiting, strict=True)
        waiting.clear()
        for answer, vector in zip(answers, await asyncio.to_thread(model.encode, list(texts)), strict=True):
            answer.set_result(vector)
    workers.clear()


async def batched(request: Request) -> Response:
    answer = asyncio.get_running_loop().create_future()
    waiting.append((request.inputs, answer))
    if not workers:
        workers.add(asyncio.create_task(work()))
    return respond(await answer)


app.post("/embed")({"plain": plain, "threads": threads, "batched": batched}[os.environ["PEER_MODE"]])
