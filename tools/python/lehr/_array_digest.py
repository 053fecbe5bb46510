"""Hashes buffers and the array types of numeric libraries, none of which it imports first."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

_CHUNK_BYTES = 8 << 20
_MAX_THREAD_COUNT = 8


def _hash_chunks(get_chunk: Callable[[int], Any], chunk_count: int) -> bytes:
    """Hashes the chunks on several threads, since hashlib and NumPy release the GIL."""

    def hash_chunk(index: int) -> bytes:
        return hashlib.sha256(get_chunk(index)).digest()

    if chunk_count <= 2:
        return b"".join(map(hash_chunk, range(chunk_count)))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(_MAX_THREAD_COUNT, len(os.sched_getaffinity(0)))) as executor:
        return b"".join(executor.map(hash_chunk, range(chunk_count)))


def hash_buffer(buffer: Any) -> bytes:
    view = memoryview(buffer)
    data = view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
    return _hash_chunks(
        lambda index: data[index * _CHUNK_BYTES :][:_CHUNK_BYTES], -(-len(data) // _CHUNK_BYTES)
    )


def _describe_array(array: Any) -> Iterator[object]:
    """The description does not depend on the memory layout."""
    numpy = sys.modules["numpy"]
    if hasattr(array, "mask") and "numpy.ma" in sys.modules:
        yield numpy.ma.getmaskarray(array)
    array = numpy.asarray(array)
    yield str(array.dtype), array.shape
    if array.dtype.names:
        yield from (array[name] for name in array.dtype.names)
    elif array.dtype.hasobject:
        yield array.ravel().tolist()
    elif array.dtype.char in "gG":
        # A long double has padding bytes with arbitrary contents.
        yield array.astype(complex)
    elif array.nbytes:
        rows = numpy.atleast_1d(array.squeeze())
        row_count = max(1, _CHUNK_BYTES * len(rows) // rows.nbytes)
        yield _hash_chunks(
            lambda index: rows[index * row_count :][:row_count].ravel().view(numpy.uint8),
            -(-len(rows) // row_count),
        )


def _describe_tensor(tensor: Any) -> Iterator[object]:
    """Uses views where possible: a copy would start OpenMP threads, which prevent forking."""
    torch = sys.modules["torch"]
    yield str(tensor.dtype), tuple(tensor.shape), tensor.requires_grad
    tensor = tensor.detach().cpu()
    if tensor.layout != torch.strided:
        entries = tensor.to_sparse().coalesce()
        yield from (entries.indices(), entries.values())
    elif tensor.is_quantized:
        yield tensor.dequantize()
    elif tensor.is_floating_point() and tensor.element_size() <= 2:
        # NumPy has no bfloat16 or float8.
        yield tensor.view(torch.int16 if tensor.element_size() == 2 else torch.int8).numpy()
    else:
        yield tensor.resolve_conj().resolve_neg().numpy()


def _describe_frame(frame: Any) -> Iterator[object]:
    """A pickle would depend on the grouping of the columns into blocks, which reads can change."""
    yield from (frame.index, frame.columns)
    dtypes = set(frame.dtypes)
    if len(dtypes) == 1 and isinstance(dtypes.pop(), sys.modules["numpy"].dtype):
        yield from _describe_array(frame.to_numpy())
    else:
        for _, column in frame.items():
            yield from _describe_column(column)


def _describe_column(column: Any) -> Iterator[object]:
    yield str(column.dtype), column.name
    if hasattr(column.dtype, "categories"):
        yield from (column.array.codes, column.dtype.categories, column.dtype.ordered)
    else:
        yield from _describe_array(column.to_numpy())


def _describe_sparse_matrix(matrix: Any) -> Iterator[object]:
    """Many read-only operations sort the indices of a matrix in place."""
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    yield rows.shape
    for array in (rows.indptr, rows.indices, rows.data):
        yield from _describe_array(array)


def _describe_lightgbm_dataset(dataset: Any) -> Iterator[object]:
    if dataset.data is not None or dataset.used_indices is not None:
        names = ("data", "label", "weight", "group", "init_score", "used_indices", "reference")
        yield from (getattr(dataset, name) for name in names)
        yield dataset.categorical_feature, dataset.params
        return
    import tempfile

    # After its construction, only the native library has the data.
    with tempfile.TemporaryDirectory() as directory:
        dataset.save_binary(Path(directory, "dataset"))
        yield hash_buffer(Path(directory, "dataset").read_bytes())


#: By the top-level package and the name of a base class.
_DESCRIBERS: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("numpy", "ndarray"): _describe_array,
    ("numpy", "generic"): _describe_array,
    ("numpy", "NpzFile"): lambda archive: [dict(archive)],
    ("torch", "Tensor"): _describe_tensor,
    ("pandas", "DataFrame"): _describe_frame,
    ("pandas", "Series"): lambda series: [series.index, *_describe_column(series)],
    ("pandas", "RangeIndex"): lambda index: [index.start, index.stop, index.step, index.name],
    ("pandas", "Index"): _describe_column,
    ("scipy", "spmatrix"): _describe_sparse_matrix,
    ("scipy", "sparray"): _describe_sparse_matrix,
    ("lightgbm", "Dataset"): _describe_lightgbm_dataset,
    ("xgboost", "DMatrix"): lambda data: [data.get_data(), data.get_label(), data.get_weight()],
    ("keras", "Layer"): lambda layer: layer.get_weights(),
    ("h5py", "Dataset"): _describe_array,
    ("h5py", "Group"): lambda group: [dict(group)],
}


def find_array_describer(base_classes: list[tuple[str, str]]) -> Callable[[Any], Any] | None:
    """Returns the function that lists the values and digests which identify such an instance."""
    return next((_DESCRIBERS[base] for base in base_classes if base in _DESCRIBERS), None)
