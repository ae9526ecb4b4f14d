"""Subword embeddings in 4 bits a value. A lookup dequantizes only the rows that it reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

_CODES_FILE, _SCALES_FILE = "embedding_codes.npy", "embedding_scales.npz"
# The 16 Lloyd-Max levels of a standard normal distribution.
_POSITIVE_LEVELS = np.array([0.128, 0.388, 0.657, 0.942, 1.256, 1.618, 2.069, 2.733], np.float32)
_LEVELS = np.concatenate([-_POSITIVE_LEVELS[::-1], _POSITIVE_LEVELS])
_BYTE_LEVELS = np.stack([np.tile(_LEVELS, 16), np.repeat(_LEVELS, 16)], axis=1)


@dataclass(frozen=True)
class QuantizedEmbeddings:
    codes: np.ndarray  # uint8, shape (vocabulary size, width / 2)
    row_scales: np.ndarray
    column_scales: np.ndarray
    column_means: np.ndarray

    @classmethod
    def quantize(cls, table: np.ndarray) -> Self:
        column_means, column_scales = table.mean(axis=0), table.std(axis=0)
        standardized = (table - column_means) / column_scales
        row_scales = np.sqrt(np.square(standardized).mean(axis=1)).clip(1e-3).astype(np.float16)
        standardized /= row_scales[:, None]
        levels = np.searchsorted((_LEVELS[1:] + _LEVELS[:-1]) / 2, standardized).astype(np.uint8)
        return cls(levels[:, ::2] | (levels[:, 1::2] << 4), row_scales, column_scales, column_means)

    @classmethod
    def load(cls, directory: Path) -> Self:
        with np.load(directory / _SCALES_FILE) as scales:
            return cls(np.asarray(np.load(directory / _CODES_FILE, mmap_mode="r")), **scales)

    def save(self, directory: Path) -> None:
        np.save(directory / _CODES_FILE, self.codes)
        np.savez(
            directory / _SCALES_FILE,
            row_scales=self.row_scales,
            column_scales=self.column_scales,
            column_means=self.column_means,
        )

    def get_vectors(self, ids: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return float32 vectors of shape (len(ids), width)."""
        levels = _BYTE_LEVELS.take(self.codes.take(ids, axis=0), axis=0).reshape(len(ids), -1)
        return levels * self.row_scales.take(ids)[:, None] * self.column_scales + self.column_means
