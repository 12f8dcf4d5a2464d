"""What the page can ask of the console, and through it of a node."""

from collections.abc import Mapping
from functools import lru_cache
from http import HTTPStatus
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from edgewhale.console import render
from edgewhale.console.board import Board
from edgewhale.detection.models import Model, load_model, shipped_models
from edgewhale.errors import EdgewhaleError
from edgewhale.messages.mitigation import Clip, Lease, Verdict
from edgewhale.messages.requests import ClipRequest, SpectrogramRequest, VerdictRequest
from edgewhale.stream.node import Node
from edgewhale.stream.requests import RefusedError, ask


class _Playback(BaseModel):
    speed: int = Field(ge=1, le=32)
    low_hz: float = Field(gt=0, lt=1e5)
    high_hz: float = Field(gt=0, lt=1e5)


def build_app(board: Board, hello: dict[str, object], models: Mapping[str, Model]) -> Starlette:
    """`models` are denoisers beyond the shipped ones, by name."""

    def node_of(request: Request) -> Node:
        index: int = request.path_params["node"]
        if index >= len(board.nodes):
            raise HTTPException(HTTPStatus.NOT_FOUND, "no such node")
        return board.nodes[index]

    def clip_of(request: Request) -> Clip:
        return _fetch(node_of(request), request.path_params["journal"], request.path_params["seq"])

    async def events(_: Request) -> Response:
        return StreamingResponse(board.stream(hello), media_type="text/event-stream")

    def picture(request: Request) -> Response:
        return JSONResponse(render.picture(clip_of(request)))

    def denoised(request: Request) -> Response:
        name = request.query_params.get("model", "").partition("@")[0]
        # The name comes from a node, so it is never taken for a folder.
        model = models.get(name) or (_shipped(name) if name in shipped_models() else None)
        return JSONResponse(render.denoised(clip_of(request), model) if model else None)

    def sound(request: Request) -> Response:
        playback = _Playback.model_validate(dict(request.query_params))
        return Response(render.sound(clip_of(request), **dict(playback)), media_type="audio/wav")

    async def verdict(request: Request) -> Response:
        asked = VerdictRequest.model_validate_json(await request.body())
        return _reply(await run_in_threadpool(ask, node_of(request), asked, Verdict))

    async def lease(request: Request) -> Response:
        asked = SpectrogramRequest.model_validate_json(await request.body())
        return _reply(await run_in_threadpool(ask, node_of(request), asked, Lease, 2))

    clip = "/nodes/{node:int}/clips/{journal}/{seq:int}"
    return Starlette(
        routes=[
            Route("/events", events),
            Route(f"{clip}/picture", picture),
            Route(f"{clip}/denoised", denoised),
            Route(f"{clip}/sound", sound),
            Route("/nodes/{node:int}/verdict", verdict, methods=["POST"]),
            Route("/nodes/{node:int}/lease", lease, methods=["POST"]),
            Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
        ],
        exception_handlers={EdgewhaleError: _explain, ValidationError: _explain},
    )


_shipped = lru_cache(load_model)


@lru_cache(maxsize=256)
def _fetch(node: Node, journal: str, seq: int) -> Clip:
    return ask(node, ClipRequest(journal=journal, of=seq), Clip)


def _reply(answer: BaseModel) -> Response:
    return Response(answer.model_dump_json(), media_type="application/json")


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        return PlainTextResponse(f"{where}: {fault['msg']}", HTTPStatus.BAD_REQUEST)
    status = HTTPStatus.CONFLICT if isinstance(error, RefusedError) else HTTPStatus.GATEWAY_TIMEOUT
    return PlainTextResponse(str(error), status)
