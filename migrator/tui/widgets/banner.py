"""What is happening, whether it needs a person, and which key is next."""

from collections.abc import Sequence

from textual.content import Content

from migrator.tui.render.banners import Advice, Mood
from migrator.tui.render.rows import REST, row
from migrator.tui.render.text import line
from migrator.tui.widgets.key_bar import Offer
from migrator.tui.widgets.text_grid import Sheet


class Banner(Sheet):
    def advise(self, advice: Advice | None, offers: Sequence[Offer]) -> None:
        self.display = advice is not None
        if advice is None:
            return
        for mood in Mood:
            self.set_class(mood is advice.mood, f"-{mood.name.lower()}")
        sign, tone = advice.mood.value
        keys = Content("  ").join(offer.draw(f"reverse {tone}", "bold") for offer in map(_padded, offers))
        cells = Content.styled(sign, f"bold {tone}"), line(advice.text), keys
        self.show([row(*cells, widths=(1, REST, max(1, keys.cell_length)))])


def _padded(offer: Offer) -> Offer:
    return Offer("", f" {offer.key} ", offer.label)
