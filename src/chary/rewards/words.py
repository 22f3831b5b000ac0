"""Texts as arrays of hashed words, for questions that must be answered about thousands of texts in milliseconds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

# Letters, digits, and every byte of a character beyond ASCII. All else separates words, and becomes 0.
LETTERS = bytes(byte if chr(byte).isalnum() or byte > 127 else 0 for byte in range(256))
CHUNK = 8  # A word is hashed from its length, and its first and last this many bytes.
MASKS = np.array([256**size - 1 for size in range(CHUNK + 1)], np.uint64)
MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)  # Odd constants from xxHash and SplitMix
HASH_BITS = np.uint64(40)  # The other 24 bits of a sort key number the texts.
USUAL = 0.8  # A phrase grows while this share of its uses go on with the same word: our own choice.
MAX_PHRASE = 12  # Words


class Counts(NamedTuple):
    """Each distinct phrase of each text, sorted by text."""

    texts: np.ndarray
    hashes: np.ndarray
    counts: np.ndarray


class Words:
    """The words of some texts, in lower case and in order."""

    def __init__(self, texts: Sequence[str]) -> None:
        encoded = [text.lower().encode(errors="replace") for text in texts]
        self.size = len(texts)
        self._bytes = b" ".join([b"", *encoded, b" " * CHUNK])
        letters = self._bytes.translate(LETTERS)
        inside = np.frombuffer(letters, np.uint8) > 0
        edges = np.flatnonzero(inside[1:] != inside[:-1]) + 1
        self._starts, self._ends = edges[::2], edges[1::2]
        text_starts = np.cumsum([0, *(len(text) + 1 for text in encoded)])
        self.lengths = np.diff(np.searchsorted(self._starts, text_starts))  # [n], in words
        self.owners = np.repeat(np.arange(self.size), self.lengths)  # Each word's text
        chunks = np.ndarray(len(letters) - CHUNK + 1, "<u8", letters, strides=(1,))
        sizes = self._ends - self._starts
        self.hashes = (chunks[self._starts] & MASKS[np.minimum(sizes, CHUNK)]) * MIXERS[0]
        long = np.flatnonzero(sizes > CHUNK)
        self.hashes[long] += (chunks[self._ends[long] - CHUNK] + sizes[long].astype(np.uint64)) * MIXERS[1]

    def phrases(self, order: int) -> tuple[np.ndarray, np.ndarray]:
        """The hash of each run of `order` words within a text, and the place of its first word."""
        count = max(len(self.hashes) - order + 1, 0)
        hashes = self.hashes[:count]
        for step in range(1, order):
            hashes = (hashes ^ hashes >> np.uint64(32)) * MIXERS[1] + self.hashes[step : step + count]
        places = np.flatnonzero(self.owners[:count] == self.owners[order - 1 :])
        return hashes[places] >> (np.uint64(64) - HASH_BITS), places

    def counts(self, order: int = 1) -> Counts:
        hashes, places = self.phrases(order)
        keys = np.sort(self.owners[places].astype(np.uint64) << HASH_BITS | hashes)
        firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])
        texts = (keys[firsts] >> HASH_BITS).astype(np.intp)
        return Counts(texts, keys[firsts] & np.uint64(2 ** int(HASH_BITS) - 1), np.diff(firsts, append=len(keys)))

    def presence(self, order: int) -> tuple[sparse.csc_array, np.ndarray]:
        """[n,V]: which texts hold each phrase of `order` words; and those phrases' hashes [V]."""
        counts = self.counts(order)
        hashes, columns = np.unique(counts.hashes, return_inverse=True)
        return sparse.csc_array((np.ones(len(columns)), (counts.texts, columns)), (self.size, len(hashes))), hashes

    def repetition(self, counts: Counts) -> tuple[np.ndarray, np.ndarray]:
        """For each text: the share of its words that repeat an earlier one, and the most uses of one word."""
        distinct = np.bincount(counts.texts, minlength=self.size)
        most = np.zeros(self.size)
        if len(counts.counts):
            most[distinct > 0] = np.maximum.reduceat(counts.counts, (np.cumsum(distinct) - distinct)[distinct > 0])
        return (self.lengths - distinct) / np.maximum(self.lengths, 1), most

    def spell(self, phrase: np.uint64, order: int) -> str:
        """A phrase as first written, with the words that nearly always come before and after it."""
        hashes, places = self.phrases(order)
        places = places[hashes == phrase]
        needed = USUAL * len(places)
        low, high = 0, order - 1
        for step in (-1, 1):
            while high - low + 1 < MAX_PHRASE and len(places) > 1:
                beside = places + (low if step < 0 else high) + step
                inside = (beside >= 0) & (beside < len(self.hashes))
                inside[inside] = self.owners[beside[inside]] == self.owners[places[inside]]
                neighbours, counts = np.unique(self.hashes[beside[inside]], return_counts=True)
                if counts.max(initial=0) < needed:
                    break
                places = places[inside][self.hashes[beside[inside]] == neighbours[counts.argmax()]]
                low, high = min(low, low + step), max(high, high + step)
        written = self._bytes[self._starts[places[0] + low] : self._ends[places[0] + high]]
        return " ".join(written.decode(errors="replace").split())
