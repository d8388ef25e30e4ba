"""Feature blocks, represented by their inner products.

Kernel methods need only X X' of the training rows, centred on their mean. When many folds share one
feature matrix, its inner products are computed once, and each fold's are an exact update of them.
A missing value is imputed with the training mean, so it is zero after centring.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

_MAX_CHUNK_SIZE = 1 << 24  # values converted to double precision at once


def _iter_column_chunks(row_count: int, column_count: int) -> Iterator[slice]:
    """Return column slices of about `_MAX_CHUNK_SIZE` values each."""
    step = max(_MAX_CHUNK_SIZE // max(row_count, 1), 256)
    return (slice(start, start + step) for start in range(0, column_count, step))


class GramCache:
    """The inner products of all rows of `values`, with NaN as zero. It holds no statistic across rows."""

    def __init__(self, values: np.ndarray) -> None:
        self.products = np.zeros((len(values), len(values)))
        mask_chunks = []
        for columns in _iter_column_chunks(*values.shape):
            chunk = np.array(values[:, columns], float)
            is_missing = np.isnan(chunk)
            chunk[is_missing] = 0
            self.products += chunk @ chunk.T
            mask_chunks.append(sparse.csr_array(is_missing))
        missing_mask = sparse.hstack(mask_chunks, format="csr")
        incomplete_columns = np.unique(missing_mask.indices)
        self.incomplete_rows = np.flatnonzero(np.diff(missing_mask.indptr))
        self.missing_mask = missing_mask[self.incomplete_rows][:, incomplete_columns].astype(float)
        self.observed = np.nan_to_num(np.array(values[:, incomplete_columns].T, float, order="C"), copy=False)

    def compute_imputed_products(self, train_indices: np.ndarray) -> np.ndarray:
        """Return the (n_rows, n_train) inner products, with NaN imputed by the mean of `train_indices`."""
        products = self.products.take(train_indices, axis=1)
        if not len(self.incomplete_rows):
            return products
        train_counts = np.bincount(train_indices, minlength=len(self.products)).astype(float)
        observed_counts = len(train_indices) - train_counts[self.incomplete_rows] @ self.missing_mask
        imputed_values = sparse.csr_array(
            self.missing_mask * (self.observed @ train_counts / np.maximum(observed_counts, 1))
        )
        cross_products = imputed_values @ self.observed
        columns = np.flatnonzero(np.isin(train_indices, self.incomplete_rows))
        incomplete_indices = np.searchsorted(self.incomplete_rows, train_indices[columns])
        products[self.incomplete_rows] += cross_products[:, train_indices]
        products[:, columns] += cross_products[incomplete_indices].T
        products[np.ix_(self.incomplete_rows, columns)] += (
            imputed_values @ imputed_values[incomplete_indices].T
        ).toarray()
        return products


class Block:
    """A row selection of a feature matrix, which may contain NaN. Indexing does not copy the matrix.

    `product_source` maps training indices to the (n_rows, n_train) inner products, as
    `GramCache.compute_imputed_products` does. It saves each fold a pass over the features.
    """

    def __init__(
        self,
        matrix: Any,
        rows: np.ndarray | None = None,
        product_source: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        self.matrix, self.product_source = matrix, product_source
        self.rows = np.arange(matrix.shape[0]) if rows is None else rows
        self.shape = (len(self.rows), matrix.shape[1])
        self.selects_all_rows = rows is None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: np.ndarray) -> Block:
        return Block(self.matrix, self.rows[rows], self.product_source)

    def to_array(self, columns: slice = slice(None), dtype: type = float) -> np.ndarray:
        """Return a copy of the selected rows and `columns`."""
        return np.array(self.matrix[slice(None) if self.selects_all_rows else self.rows, columns], dtype)

    def subtract_mean(
        self, mean: np.ndarray, columns: slice = slice(None), dtype: type = float
    ) -> np.ndarray:
        """Return the values minus `mean`, with zero for a missing value."""
        values = self.to_array(columns, np.result_type(dtype, self.matrix.dtype))  # type: ignore[arg-type]
        values -= mean[columns].astype(values.dtype)
        values[np.isnan(values)] = 0
        return values.astype(dtype, copy=False)

    def project_centred(self, mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return (X - mean) @ weights, for `weights` of shape (n_features, k)."""
        chunk_products = (
            self.subtract_mean(mean, columns) @ weights[columns]
            for columns in _iter_column_chunks(*self.shape)
        )
        return sum(chunk_products, np.zeros((len(self), weights.shape[1])))

    @cached_property
    def training(self) -> TrainingBlock:
        """These rows as a training set."""
        return TrainingBlock(
            Block(self.matrix, None if self.selects_all_rows else self.rows, self.product_source)
        )


class TrainingBlock:
    """Training rows, centred on their mean. X denotes the centred rows in the docstrings below."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.cache: dict[object, Any] = {}  # unsupervised results, shared across hyperparameters

    @cached_property
    def mean(self) -> np.ndarray:
        means = []
        for columns in _iter_column_chunks(*self.block.shape):
            chunk = self.block.to_array(columns)
            is_missing = np.isnan(chunk)
            chunk[is_missing] = 0
            means.append(chunk.sum(axis=0) / np.maximum(len(chunk) - is_missing.sum(axis=0), 1))
        return np.concatenate(means)

    @cached_property
    def gram(self) -> np.ndarray:
        """The Gram matrix X X'."""
        if self.block.product_source:
            return self._cached_products[self.block.rows]
        gram = np.zeros((len(self.block), len(self.block)))
        for chunk in self._iter_centred_chunks():
            gram += chunk @ chunk.T
        return gram

    def compute_products(self, query_block: Block) -> np.ndarray:
        """Return the (n_query, n_train) inner products, with both sides centred on the training mean."""
        if query_block.matrix is self.block.matrix and np.array_equal(query_block.rows, self.block.rows):
            return self.gram
        if self._has_same_product_source(query_block):
            return self._cached_products[query_block.rows]
        products = np.zeros((len(query_block), len(self.block)))
        for columns in _iter_column_chunks(*self.block.shape):
            products += (
                query_block.subtract_mean(self.mean, columns) @ self.block.subtract_mean(self.mean, columns).T
            )
        return products

    def compute_primal_weights(self, dual_weights: np.ndarray) -> np.ndarray:
        """Return X' dual_weights, of shape (n_features, k), for `dual_weights` of shape (n_train, k)."""
        return np.concatenate([chunk.T @ dual_weights for chunk in self._iter_centred_chunks()])

    @cached_property
    def total_variance(self) -> float:
        """The mean squared norm of the rows, or 1 if they are identical. It does not compute `gram`."""
        return sum(np.vdot(chunk, chunk) for chunk in self._iter_centred_chunks()) / len(self.block) or 1.0

    def multiply_gram(self, values: np.ndarray) -> np.ndarray:
        """Return X X' values, in two passes over the features and without forming X X'."""
        matrix, mean = self._dense_operands
        values = values.astype(matrix.dtype)
        weights = values.T @ matrix - np.outer(values.sum(axis=0), mean)
        return matrix @ weights.T - weights @ mean

    @cached_property
    def _dense_operands(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows and the mean that remains to be subtracted. A full matrix without NaN is not copied."""
        block = self.block
        if block.selects_all_rows and not np.isnan(block.matrix.sum()):
            return block.matrix, self.mean.astype(block.matrix.dtype)
        centred = np.empty(block.shape, np.float32)
        for columns in _iter_column_chunks(*block.shape):
            centred[:, columns] = block.subtract_mean(self.mean, columns, np.float32)
        return centred, np.zeros(block.shape[1], np.float32)

    def to_centred_block(self) -> Block:
        """Return the centred rows as a block whose row selections take their inner products from `gram`."""
        return Block(
            _CentredMatrix(self), product_source=lambda train_indices: self.gram.take(train_indices, axis=1)
        )

    def _has_same_product_source(self, query_block: Block) -> bool:
        return (
            query_block.product_source is not None and query_block.product_source == self.block.product_source
        )

    @cached_property
    def _cached_products(self) -> np.ndarray:
        assert self.block.product_source
        train_indices = self.block.rows
        products = self.block.product_source(train_indices)
        row_means = products.mean(axis=1)
        products -= row_means[:, None]
        products -= row_means[train_indices] - row_means[train_indices].mean()
        return products

    def _iter_centred_chunks(self) -> Iterator[np.ndarray]:
        return (
            self.block.subtract_mean(self.mean, columns) for columns in _iter_column_chunks(*self.block.shape)
        )


class _CentredMatrix:
    """A lazy, indexable view of the centred rows of a training block."""

    def __init__(self, training: TrainingBlock) -> None:
        self.training, self.shape, self.dtype = training, training.block.shape, np.dtype(float)

    def __getitem__(self, index: tuple[Any, slice]) -> np.ndarray:
        rows, columns = index
        return self.training.block[rows].subtract_mean(self.training.mean, columns)


def compute_kernel_variance(kernel: np.ndarray) -> float:
    """Return the mean squared distance of the rows from their centroid, or 1 if they are identical."""
    mean_diagonal = kernel.diagonal().mean()
    variance = mean_diagonal - kernel.mean()
    return float(variance) if variance > 1e-12 * mean_diagonal else 1.0
