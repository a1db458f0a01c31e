"""The pipeline's featurizers as River transformers."""

import functools
from collections.abc import Iterable
from typing import Any

import msgspec
import narwhals as nw
import numpy as np
from river import base
from river.utils import dataframe
from scipy.sparse import csr_matrix

from driftline.features.content import Content
from driftline.features.featurizer import Featurizer
from driftline.features.spec import NEWEST_VERSION, FeatureSpec
from driftline.features.versions.v2_lists import choose_urls
from driftline.models.parts.learner import wholes
from driftline.rows import Rows

_FIELDS = Content.__struct_fields__
_featurizer = functools.lru_cache(16)(Featurizer)


class _Hashing(base.MiniBatchTransformer):
    version = 1  # Of those that were pickled before there was a choice.

    def __init__(self, bits: int = 20, seed: int = 0, version: int = NEWEST_VERSION) -> None:
        FeatureSpec(version, bits, seed).check()
        self.bits = bits
        self.seed = seed
        self.version = version

    def transform_one(self, x: Any) -> dict[Any, float]:
        """Return the row of one input, as a value for each index."""
        row = self._rows([x])
        features: dict[Any, float] = {}
        for index, value in zip(row.indices.tolist(), row.values.tolist(), strict=True):
            features[index] = features.get(index, 0.0) + value
        return features

    def transform_many(self, X: Any) -> Any:
        """Return a frame with a column for each index in use, which is sparse for pandas.

        Polars allows only strings as names, so there the index 7 is the column `"7"`.
        """
        given = nw.from_native(X, eager_only=True, allow_series=True)
        rows = self._rows(
            given.to_list() if isinstance(given, nw.Series) else given.rows(named=True)
        )
        columns, places = np.unique(rows.indices, return_inverse=True)
        shape = len(rows), len(columns)
        matrix = csr_matrix((rows.values.astype(float), places, rows.starts), shape)
        matrix.sum_duplicates()
        frame: Any = dataframe.sparse_to_native_frame(matrix, columns=columns.tolist(), like=given)
        # From version 3 on, pandas fills the gaps of a sparse column of floats with NaN.
        return frame.fillna(0.0) if given.implementation.is_pandas_like() else frame

    def _event(self, x: Any) -> dict[str, Any]:
        return dict(x)

    def _rows(self, inputs: Iterable[Any]) -> Rows:
        contents = [self._content(self._event(x)) for x in inputs]
        rows = _featurizer(FeatureSpec(self.version, self.bits, self.seed)).rows(contents)
        if self.version == 2:
            return choose_urls(rows, None)[0]
        return wholes(rows) if self.version > 2 else rows

    def _content(self, event: dict[str, Any]) -> Content:
        fields = {name: _present(event.get(name)) for name in _FIELDS}
        if isinstance(fields["email"], bytes | bytearray | memoryview):
            fields["email"] = bytes(fields["email"]).decode(errors="surrogateescape")
        if isinstance(fields["url"], list | tuple | np.ndarray):
            fields["url"] = [url for url in fields["url"] if _present(url) is not None]
        # JSON has only strings for keys, but River's features may have any name.
        if isinstance(fields["features"], dict):
            fields["features"] = {str(name): value for name, value in fields["features"].items()}
        try:
            return msgspec.convert(fields, Content)
        except msgspec.ValidationError as error:
            raise TypeError(f"{type(self).__name__} cannot read this input: {error}.") from None


def _present(value: Any) -> Any:
    """Return the value, or None for the marks that data frames put into empty cells."""
    is_nan = isinstance(value, float | np.floating) and value != value
    return None if is_nan or type(value).__name__ in ("NAType", "NaTType") else value


class _OneField(_Hashing):
    _field: str

    def __init__(
        self, on: str | None = None, bits: int = 20, seed: int = 0, version: int = NEWEST_VERSION
    ) -> None:
        super().__init__(bits, seed, version)
        self.on = on

    def _event(self, x: Any) -> dict[str, Any]:
        if isinstance(x, dict):
            key = self._field if self.on is None else self.on
            if key not in x:
                raise KeyError(f"The input has no {key!r}. Name the key to read with `on=`.")
            x = x[key]
        return {self._field: x}

    def _more_tags(self) -> set[str]:
        return {base.tags.TEXT_INPUT}


class TextFeaturizer(_OneField):
    """Hashed words, character n-grams and links of a text in any language.

    Case, accents, invisible characters and look-alike letters do not hide a word.

    Parameters
    ----------
    on
        The key that holds the text, if the input is a dict and the key is not `"text"`.
    bits
        Indices lie below `2**bits`.
    seed
        Chooses the hash function.
    version
        The feature version, by default the newest. An unpickled featurizer keeps its own.

    Examples
    --------
    >>> from river import linear_model
    >>> model = TextFeaturizer() | linear_model.PAClassifier()
    >>> model.learn_one("Claim your free prize", True)
    >>> model.learn_one("Lunch at noon?", False)
    >>> model.predict_one("FR\\u200bEE PR\\u0406ZE")
    True
    """

    _field = "text"


class URLFeaturizer(_OneField):
    """Hashed words, character n-grams and structure of a URL or a list of them.

    Percent-encoding and punycode are decoded. Nothing is ever fetched or resolved.

    Parameters
    ----------
    on
        The key that holds the URL, if the input is a dict and the key is not `"url"`.
    bits
        Indices lie below `2**bits`.
    seed
        Chooses the hash function.
    version
        The feature version, by default the newest. An unpickled featurizer keeps its own.

    Examples
    --------
    >>> urls = URLFeaturizer()
    >>> urls.transform_one("example.com/caf%C3%A9") == urls.transform_one("example.com/café")
    True
    """

    _field = "url"


class EmailFeaturizer(_OneField):
    """Hashed text, links, headers and attachment names of a raw RFC 822 message, or its bytes.

    Broken mail is read as far as it can be. The verdicts of other filters are ignored.

    Parameters
    ----------
    on
        The key that holds the message, if the input is a dict and the key is not `"email"`.
    bits
        Indices lie below `2**bits`.
    seed
        Chooses the hash function.
    version
        The feature version, by default the newest. An unpickled featurizer keeps its own.

    Examples
    --------
    >>> mail = EmailFeaturizer()
    >>> message = "From: ann@example.com\\nSubject: Lunch\\n\\nAt noon?"
    >>> mail.transform_one("X-Spam-Flag: YES\\n" + message) == mail.transform_one(message)
    True
    """

    _field = "email"


class ValueFeaturizer(_Hashing):
    """Named numbers, booleans and strings under hashed names, as in an event's `features`.

    A number keeps its value, beside two logarithms, and each string is a feature of its own. Nested
    values, times, ids and addresses are read too.

    Parameters
    ----------
    bits
        Indices lie below `2**bits`.
    seed
        Chooses the hash function.
    version
        The feature version, by default the newest. An unpickled featurizer keeps its own.

    Examples
    --------
    >>> row = ValueFeaturizer().transform_one({"links": 3, "age": None})
    >>> [round(value, 2) for value in sorted(row.values())]
    [0.18, 0.52, 3.0]
    """

    def _event(self, x: Any) -> dict[str, Any]:
        return {"features": x}


class EventFeaturizer(_Hashing):
    """The row that a worker makes of an event's `text`, `url`, `email` and `features`.

    Parameters
    ----------
    bits
        Indices lie below `2**bits`.
    seed
        Chooses the hash function.
    version
        The feature version, by default the newest. An unpickled featurizer keeps its own.

    Examples
    --------
    >>> event = {"id": 7, "text": "Lunch at noon?"}
    >>> EventFeaturizer().transform_one(event) == TextFeaturizer().transform_one("Lunch at noon?")
    True
    """
