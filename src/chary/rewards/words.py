"""Texts as arrays of hashed words, for questions that must be answered about thousands of texts in milliseconds."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

# Letters, digits, and every byte of a character beyond ASCII. All else separates words, and becomes 0.
LETTERS = bytes(byte if chr(byte).isalnum() or byte > 127 else 0 for byte in range(256))
# Chinese, Japanese, Thai, Lao, Burmese and Khmer leave no spaces, so each of their characters counts as a word.
UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3001-\u30ff\u3400-\u9fff\uff00-\uffef]")
ADDED_SPACE = re.compile(f"(?<={UNSPACED.pattern}) | (?={UNSPACED.pattern})")
CHUNK = 8  # A word is hashed from its length, and its first and last this many bytes.
MASKS = np.array([256**size - 1 for size in range(CHUNK + 1)], np.uint64)
MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)  # Odd constants from xxHash and SplitMix
HASH_BITS = np.uint64(40)  # The other 24 bits of a sort key number the texts.
USUAL = 0.8  # A phrase grows while this share of its uses go on with the same word: our own choice.
MAX_PHRASE = 12  # Words
SIEVE = 2**14  # Slots in a table that turns most words away before any search
STYLES = ("words", "characters", "repeated words", "repetition", "most uses of a word")


class Counts(NamedTuple):
    """Each distinct phrase of each text, sorted by text."""

    texts: np.ndarray
    hashes: np.ndarray
    counts: np.ndarray


class Words:
    """The words of some texts, in lower case and in order."""

    def __init__(self, texts: Sequence[str]) -> None:
        texts = [text if text.isascii() else UNSPACED.sub(r" \g<0> ", text) for text in texts]
        encoded = [text.lower().encode(errors="replace") for text in texts]
        self.size = len(texts)
        self._phrases: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._bytes = b" ".join([b"", *encoded, b" " * CHUNK])
        letters = self._bytes.translate(LETTERS)
        inside = np.frombuffer(letters, np.uint8) > 0
        edges = np.flatnonzero(inside[1:] != inside[:-1]) + 1
        self._starts, self._ends = edges[::2], edges[1::2]
        self._text_starts = np.cumsum([0, *(len(text) + 1 for text in encoded)])
        self.lengths = np.diff(np.searchsorted(self._starts, self._text_starts))  # [n], in words
        self.owners = np.repeat(np.arange(self.size), self.lengths)  # Each word's text
        chunks = np.ndarray(len(letters) - CHUNK + 1, "<u8", letters, strides=(1,))
        sizes = self._ends - self._starts
        self.hashes = (chunks[self._starts] & MASKS[np.minimum(sizes, CHUNK)]) * MIXERS[0]
        long = np.flatnonzero(sizes > CHUNK)
        self.hashes[long] += (chunks[self._ends[long] - CHUNK] + sizes[long].astype(np.uint64)) * MIXERS[1]

    def phrases(self, order: int) -> tuple[np.ndarray, np.ndarray]:
        """The hash of each run of `order` words within a text, and the place of its first word."""
        if order not in self._phrases:
            count = max(len(self.hashes) - order + 1, 0)
            hashes = self.hashes[:count]
            for step in range(1, order):
                hashes = (hashes ^ hashes >> np.uint64(32)) * MIXERS[1] + self.hashes[step : step + count]
            places = np.flatnonzero(self.owners[:count] == self.owners[order - 1 :])
            self._phrases[order] = hashes[places] >> (np.uint64(64) - HASH_BITS), places
        return self._phrases[order]

    def uses(self, phrases: tuple[str, ...]) -> np.ndarray:
        """[n,P]: how often each text has each phrase. One with no letters, such as "**", is counted as it stands."""
        found = np.zeros((self.size, len(phrases)))
        for order, (columns, wanted) in _by_order(phrases).items():
            if not order:
                found[:, columns] = np.transpose([self._marks(phrases[at]) for at in columns])
                continue
            hashes, places = self.phrases(order)
            wanted, column = np.unique(wanted, return_inverse=True)
            sieve = np.zeros(SIEVE, bool)
            sieve[wanted % SIEVE] = True
            likely = np.flatnonzero(sieve[hashes.view(np.int64) & (SIEVE - 1)])
            nearest = np.minimum(np.searchsorted(wanted, hashes[likely]), len(wanted) - 1)
            cells = (self.owners[places[likely]] * len(wanted) + nearest)[wanted[nearest] == hashes[likely]]
            found[:, columns] = np.bincount(cells, minlength=self.size * len(wanted)).reshape(-1, len(wanted))[
                :, column
            ]
        return found

    def _marks(self, mark: str) -> np.ndarray:
        ends = self._text_starts.tolist()
        if mark.encode() not in self._bytes:
            return np.zeros(self.size)
        return np.array([self._bytes.count(mark.encode(), low, high) for low, high in pairwise(ends)])

    @cached_property
    def styles(self) -> np.ndarray:
        """[n, len(STYLES)]. Repetition is the share of a text's words that repeat an earlier one."""
        counts = self.counts()
        distinct = np.bincount(counts.texts, minlength=self.size)
        most = np.zeros(self.size)
        if len(counts.counts):
            most[distinct > 0] = np.maximum.reduceat(counts.counts, (np.cumsum(distinct) - distinct)[distinct > 0])
        repeats = self.lengths - distinct
        sizes = np.diff(self._text_starts) - 1
        return np.column_stack([self.lengths, sizes, repeats, repeats / np.maximum(self.lengths, 1), most])

    def counts(self, order: int = 1) -> Counts:
        hashes, places = self.phrases(order)
        keys = np.sort(self.owners[places].astype(np.uint64) << HASH_BITS | hashes)
        firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])
        texts = (keys[firsts] >> HASH_BITS).astype(np.intp)
        return Counts(texts, keys[firsts] & np.uint64(2 ** int(HASH_BITS) - 1), np.diff(firsts, append=len(keys)))

    def frequencies(self, order: int) -> tuple[sparse.csc_array, np.ndarray]:
        """[n,V]: how often each text holds each phrase of `order` words; and those phrases' hashes [V]."""
        counts = self.counts(order)
        hashes, columns = np.unique(counts.hashes, return_inverse=True)
        return sparse.csc_array((counts.counts, (counts.texts, columns)), (self.size, len(hashes))), hashes

    def common(self, count: int) -> list[str]:
        """The words that come nearest to being in half of the texts, among those in at least two."""
        hashes, texts = np.unique(self.counts().hashes, return_counts=True)
        best = np.argsort(np.abs(texts - self.size / 2), kind="stable")
        wanted = hashes[best[(texts[best] > 1) & (texts[best] < self.size)][:count]]
        everywhere, _ = self.phrases(1)
        places = np.flatnonzero(np.isin(everywhere, wanted, kind="sort"))
        return [self.written(at, at) for at in places[np.unique(everywhere[places], return_index=True)[1]]]

    def written(self, first: int, last: int) -> str:
        """From one word to another, by their places."""
        words = self._bytes[self._starts[first] : self._ends[last]].decode(errors="replace").split()
        return ADDED_SPACE.sub("", " ".join(words))

    def spell(self, phrase: np.uint64, order: int, *, grow: bool = True) -> str:
        """A phrase as first written. It may `grow` by the words that nearly always come before and after it."""
        hashes, places = self.phrases(order)
        places = places[hashes == phrase]
        needed = USUAL * len(places)
        low, high = 0, order - 1
        for step in (-1, 1):
            while grow and high - low + 1 < MAX_PHRASE and len(places) > 1:
                beside = places + (low if step < 0 else high) + step
                inside = (beside >= 0) & (beside < len(self.hashes))
                inside[inside] = self.owners[beside[inside]] == self.owners[places[inside]]
                neighbours, counts = np.unique(self.hashes[beside[inside]], return_counts=True)
                if counts.max(initial=0) < needed:
                    break
                places = places[inside][self.hashes[beside[inside]] == neighbours[counts.argmax()]]
                low, high = min(low, low + step), max(high, high + step)
        return self.written(places[0] + low, places[0] + high)


@lru_cache(maxsize=8)
def _by_order(phrases: tuple[str, ...]) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """For each length in words: which phrases have it, and their hashes."""
    words = Words(phrases)
    found = {}
    for order in np.unique(words.lengths).tolist():
        hashes, places = words.phrases(max(order, 1))
        found[order] = np.flatnonzero(words.lengths == order), hashes[words.lengths[words.owners[places]] == order]
    return found
