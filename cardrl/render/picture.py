"""A table as a picture. Its size depends on the game and the number of seats alone."""

import functools
import itertools
import math
import textwrap
from collections.abc import Iterable
from typing import Any

from PIL import GifImagePlugin, Image, ImageChops, ImageDraw, ImageFont

from cardrl.core.scene import PAPER, Card, Colour
from cardrl.render.frame import Frame

FELT: Colour = (24, 100, 66)
MAT: Colour = (18, 82, 54)
RAIL: Colour = (58, 38, 26)
BACK: Colour = (38, 56, 112)
BACK_LINE: Colour = (104, 126, 190)
GOLD: Colour = (255, 206, 84)
FAINT: Colour = (156, 196, 174)
HOLE: Colour = (44, 112, 80)

CARD_WIDTH, CARD_HEIGHT, GAP = 48, 64, 8
MARGIN, HEADER, FOOTER, NAME_PLATE, CENTRE = 16, 44, 76, 48, 116
MIN_WIDTH = 704
FOOTER_LINES = 3
LAST_FRAME_SECONDS = 4
_GIF_TRAILER = b";"
_CLEAR = 127
"""In a GIF's palette, the entry after the colours. It leaves a pixel as it was."""
FINER = 2
"""Shapes are drawn this much larger and then shrunk, to smooth their edges."""


class _Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.image = Image.new("RGB", (width * FINER, height * FINER), FELT)
        self._pen = ImageDraw.Draw(self.image)

    def box(
        self, x: float, y: float, width: float, height: float, radius: int = 6, **look: Any
    ) -> None:
        corners = [FINER * value for value in (x, y, x + width, y + height)]
        self._pen.rounded_rectangle(
            corners, FINER * radius, width=FINER * look.pop("line", 1), **look
        )

    def text(
        self, x: float, y: float, text: str, size: int, fill: Colour, anchor: str = "mm"
    ) -> None:
        bold = int(size >= 17)
        place = (FINER * x, FINER * y)
        font = _font(FINER * size)
        self._pen.text(place, text, fill, font, anchor, stroke_width=bold)

    def card(self, x: float, y: float, card: Card | None, marked: bool = False) -> None:
        middle = x + CARD_WIDTH / 2, y + CARD_HEIGHT / 2
        if marked:
            self.box(x - 3, y - 3, CARD_WIDTH + 6, CARD_HEIGHT + 6, 8, outline=GOLD, line=2)
        if card is None:
            self.box(x, y, CARD_WIDTH, CARD_HEIGHT, outline=HOLE)
        elif card.face_up and card.label:
            self.box(x, y, CARD_WIDTH, CARD_HEIGHT, fill=card.colour, outline=PAPER, line=2)
            self._name(*middle, card, 26)
        else:
            self.box(x, y, CARD_WIDTH, CARD_HEIGHT, fill=BACK, outline=PAPER, line=2)
            self.box(x + 6, y + 6, CARD_WIDTH - 12, CARD_HEIGHT - 12, 3, outline=BACK_LINE)
            if card.label:
                self.box(x + 7, middle[1] - 12, CARD_WIDTH - 14, 24, 12, fill=card.colour)
                self._name(*middle, card, 15)
            if card.note:
                self.text(middle[0], y + CARD_HEIGHT - 13, card.note, 10, GOLD)

    def _name(self, x: float, y: float, card: Card, size: int) -> None:
        """The font has no suits, so a heart or a spade is drawn as two discs and a point."""
        rank = card.rank or card.label
        r = size / 7
        down = {"♥": 1, "♠": -1}.get(card.suit, 0)
        self.text(x - 2.2 * r * abs(down), y, rank, min(size, 60 // len(rank)), card.ink)
        if down:
            x, y = x + 2.7 * r, y - down * r * 0.6
            for left in (x - 1.8 * r, x - 0.2 * r):
                self.box(left, y - r, 2 * r, 2 * r, size, fill=card.ink)
            point = [(x - 1.6 * r, y + down * r / 2), (x + 1.6 * r, y + down * r / 2)]
            point.append((x, y + down * 2.6 * r))
            self._pen.polygon([(FINER * a, FINER * b) for a, b in point], card.ink)
        if down < 0:
            self.box(x - r / 4, y, r / 2, 1.9 * r, 0, fill=card.ink)


@functools.cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


def draw(frame: Frame) -> Image.Image:
    """Seats sit clockwise from the bottom right, with the piles between them."""
    hands = frame.scene.hands
    mat_width = len(hands[0].rows[0]) * (CARD_WIDTH + GAP) + GAP + MARGIN
    mat_height = len(hands[0].rows) * (CARD_HEIGHT + GAP) + NAME_PLATE + GAP
    across = math.ceil(len(hands) / 2)
    width = max(across * (mat_width + MARGIN) + MARGIN, MIN_WIDTH)
    centre = HEADER + MARGIN + mat_height
    bottom = centre + CENTRE + mat_height + MARGIN
    canvas = _Canvas(width, bottom + FOOTER)

    seats = range(len(hands))
    for y, side in ((centre + CENTRE, seats[:across][::-1]), (HEADER + MARGIN, seats[across:])):
        left = (width - len(side) * (mat_width + MARGIN) + MARGIN) / 2
        for index, seat in enumerate(side):
            x = left + index * (mat_width + MARGIN)
            edge = GOLD if seat in frame.starred else MAT
            canvas.box(x, y, mat_width, mat_height, 12, fill=MAT, outline=edge, line=2)
            _draw_hand(canvas, frame, seat, x + (MARGIN + 2 * GAP) / 2, y)
    _draw_piles(canvas, frame, width / 2, centre + MARGIN)

    canvas.box(0, 0, width, HEADER, 0, fill=RAIL)
    canvas.text(MARGIN, HEADER / 2, frame.title, 19, PAPER, "lm")
    canvas.text(width - MARGIN, HEADER / 2, frame.status, 16, GOLD, "rm")
    canvas.box(0, bottom, width, FOOTER, 0, fill=RAIL)
    lines = textwrap.wrap(frame.caption, (width - 2 * MARGIN) * 2 // 15)
    for index, line in enumerate(lines[-FOOTER_LINES:]):
        canvas.text(MARGIN, bottom + 18 + 20 * index, line, 15, PAPER, "lm")
    return canvas.image.reduce(FINER)


def _draw_hand(canvas: _Canvas, frame: Frame, seat: int, x: float, y: float) -> None:
    canvas.text(x, y + 17, frame.names[seat], 16, PAPER, "lm")
    canvas.text(x, y + 35, frame.notes[seat], 13, FAINT, "lm")
    for row, spots in enumerate(frame.scene.hands[seat].rows):
        for column, spot in enumerate(spots):
            left = x + column * (CARD_WIDTH + GAP)
            top = y + NAME_PLATE + row * (CARD_HEIGHT + GAP)
            canvas.card(left, top, spot.card, spot.marked)


def _draw_piles(canvas: _Canvas, frame: Frame, middle: float, y: float) -> None:
    piles = {
        f"draw pile {frame.deck_size}": Card() if frame.deck_size else None,
        "discard": frame.scene.discard,
        "held": frame.scene.held,
    }
    for index, (name, card) in enumerate(piles.items()):
        x = middle + (index - 1) * 2 * CARD_WIDTH
        canvas.card(x - CARD_WIDTH / 2, y, card)
        canvas.text(x, y + CARD_HEIGHT + 14, name, 13, FAINT)


def _changed(before: Image.Image | None, after: Image.Image) -> Image.Image:
    if before is None:
        return Image.new("1", after.size, 1)
    red, green, blue = ImageChops.difference(before, after).split()
    return ImageChops.add(ImageChops.add(red, green), blue).point([0, *[255] * 255], "1")


def animate(frames: Iterable[Frame], seconds_a_frame: float) -> bytes:
    """A looping GIF that rests on its last frame.

    It is encoded frame by frame, since `Image.save` would keep every picture until the end.
    """
    gif = bytearray()
    before = None
    for frame, following in itertools.pairwise(itertools.chain(frames, [None])):
        assert frame is not None
        image = draw(frame)
        mask = _changed(before, image)
        box = mask.getbbox() or (0, 0, 1, 1)
        colours = image.crop(box).quantize(_CLEAR, Image.Quantize.FASTOCTREE)
        patch = Image.new("P", colours.size, _CLEAR)
        patch.putpalette(bytes(colours.getpalette() or []).ljust(3 * (_CLEAR + 1), b"\0"))
        patch.paste(colours, mask=mask.crop(box))
        if before is None:
            gif += b"".join(GifImagePlugin.getheader(patch, info={"loop": 0})[0])
        pause = 1000 * (seconds_a_frame if following else LAST_FRAME_SECONDS)
        gif += b"".join(
            GifImagePlugin.getdata(
                patch, box[:2], duration=pause, transparency=_CLEAR, include_color_table=True
            )
        )
        before = image
    return bytes(gif + _GIF_TRAILER)
