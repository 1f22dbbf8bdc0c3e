"""The Flower ClientApp, the same on every runtime."""

import logging
from collections.abc import Callable

from flwr.app import Context, Error, Message, RecordDict
from flwr.clientapp import ClientApp

from ..core.errors import DeclinedError, HedgerowError, RefusedError
from ..strategies import wire
from .site import Site

log = logging.getLogger(__name__)


def client_app(site_of: Callable[[Context], Site], *, simulated: bool = False) -> ClientApp:
    """The app that serves `site_of(context)`.

    The text of an unforeseen error might quote a record, so a real site logs it and sends none of it.
    In a simulation it is raised, since the person running it owns all the data.
    """
    app = ClientApp()

    def answer(message: Message, work: Callable[[], RecordDict | None]) -> Message:
        try:
            content = work()
        except (DeclinedError, RefusedError) as error:
            log.info("Declined: %s", error)
            content = wire.pack(wire.Claim(declined=str(error)[:200]))
        except Exception as error:
            if simulated:
                raise
            log.error("The request failed: %s", error, exc_info=not isinstance(error, HedgerowError))
            return Message(Error(0, "the site failed; its own log has the cause"), reply_to=message)
        return Message(RecordDict() if content is None else content, reply_to=message)

    @app.query("hello")
    def hello(message: Message, context: Context) -> Message:
        def work() -> RecordDict:
            return wire.pack(site_of(context).introduce(wire.header(message.content, wire.Greeting), context.node_id))

        return answer(message, work)

    @app.train()
    def train(message: Message, context: Context) -> Message:
        def work() -> RecordDict | None:
            reply = site_of(context).train(wire.Request.read(message.content))
            return None if reply is None else wire.pack(*reply)

        return answer(message, work)

    @app.query("finish")
    def finish(message: Message, context: Context) -> Message:
        def work() -> RecordDict:
            site_of(context).finish(wire.Request.read(message.content))
            return wire.pack(wire.Claim())

        return answer(message, work)

    return app
