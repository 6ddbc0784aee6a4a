"""The bottom line: the keys that work now. The rollback key is always in the same corner."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.content import Content
from textual.widget import Widget

from migrator.tui.render.text import ACTIVE, BAD, MUTED

_GAP = "  "
_ALWAYS = ("back", "help", "quit", "rollback")


@dataclass(frozen=True, slots=True)
class Offer:
    action: str
    key: str
    label: str

    def draw(self, tone: str = ACTIVE, label_tone: str = MUTED) -> Content:
        if self.action == "rollback":
            return Content.styled(f" {self.key} {self.label} ", f"bold reverse {BAD}")
        return Content.assemble((self.key, f"bold {tone}"), " ", (self.label, label_tone))


class KeyBar(Widget):
    _offers: Sequence[Offer] = ()

    def show(self, offers: Sequence[Offer]) -> None:
        """The most useful first: it is the last that go when the line is short."""
        if offers != self._offers:
            self._offers = offers
            self.refresh()

    def _placed(self) -> list[tuple[int, Offer]]:
        offers = sorted(self._offers, key=lambda o: _ALWAYS.index(o.action) if o.action in _ALWAYS else -1)
        spare = [offer for offer in offers if offer.action not in _ALWAYS]
        while spare and sum(o.draw().cell_length + len(_GAP) for o in offers) - len(_GAP) > self.size.width:
            offers.remove(spare.pop())
        placed, x = [], 0
        for offer in offers:
            width = offer.draw().cell_length
            x = max(x, self.size.width - width) if offer.action == "rollback" else x
            placed.append((x, offer))
            x += width + len(_GAP)
        return placed

    def render(self) -> Content:
        drawn = Content()
        for x, offer in self._placed():
            drawn = drawn.pad_right(x - drawn.cell_length) + offer.draw()
        return drawn

    async def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        for x, offer in self._placed():
            if at and x <= at.x < x + offer.draw().cell_length:
                self.app.call_later(self.app.run_action, offer.action, self.screen)
