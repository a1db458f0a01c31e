"""The pipeline's featurizers as River transformers."""

import functools
from typing import Any

import msgspec
from river import base

from driftline.features.content import Content
from driftline.features.featurizer import Featurizer
from driftline.features.spec import FeatureSpec

_FIELDS = Content.__struct_fields__
_featurizer = functools.lru_cache(16)(Featurizer)


class _Hashing(base.Transformer):
    def __init__(self, bits: int = 20, seed: int = 0) -> None:
        FeatureSpec(bits=bits, seed=seed).check()
        self.bits = bits
        self.seed = seed

    def _transform(self, event: dict[str, Any]) -> dict[Any, float]:
        # JSON has only strings for keys, but River's features may have any name.
        values = event.get("features")
        if isinstance(values, dict):
            event = event | {"features": {str(name): value for name, value in values.items()}}
        try:
            content = msgspec.convert({name: event.get(name) for name in _FIELDS}, Content)
        except msgspec.ValidationError as error:
            raise TypeError(f"{type(self).__name__} cannot read this input: {error}.") from None
        row = _featurizer(FeatureSpec(bits=self.bits, seed=self.seed)).rows([content])
        features: dict[Any, float] = {}
        for index, value in zip(row.indices.tolist(), row.values.tolist(), strict=True):
            features[index] = features.get(index, 0.0) + value
        return features


class _OneField(_Hashing):
    _field: str

    def __init__(self, on: str | None = None, bits: int = 20, seed: int = 0) -> None:
        super().__init__(bits, seed)
        self.on = on

    def transform_one(self, x: Any) -> dict[Any, float]:
        if isinstance(x, dict):
            key = self._field if self.on is None else self.on
            if key not in x:
                raise KeyError(f"The input has no {key!r}. Name the key to read with `on=`.")
            x = x[key]
        return self._transform({self._field: x})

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

    Examples
    --------
    >>> urls = URLFeaturizer()
    >>> urls.transform_one("example.com/caf%C3%A9") == urls.transform_one("example.com/café")
    True
    """

    _field = "url"


class EmailFeaturizer(_OneField):
    """Hashed text, links, headers and attachment names of a raw RFC 822 message.

    Broken mail is read as far as it can be. The verdicts of other filters are ignored.

    Parameters
    ----------
    on
        The key that holds the message, if the input is a dict and the key is not `"email"`.
    bits
        Indices lie below `2**bits`.
    seed
        Chooses the hash function.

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

    A number keeps its value, and each string is a feature of its own. Anything else is left out.

    Parameters
    ----------
    bits
        Indices lie below `2**bits`.
    seed
        Chooses the hash function.

    Examples
    --------
    >>> row = ValueFeaturizer().transform_one({"links": 3, "country": "NL", "age": None})
    >>> sorted(row.values())
    [1.0, 3.0]
    """

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, float]:
        return self._transform({"features": x})


class EventFeaturizer(_Hashing):
    """The row that a worker makes of an event's `text`, `url`, `email` and `features`.

    Parameters
    ----------
    bits
        Indices lie below `2**bits`.
    seed
        Chooses the hash function.

    Examples
    --------
    >>> event = {"id": 7, "text": "Lunch at noon?"}
    >>> EventFeaturizer().transform_one(event) == TextFeaturizer().transform_one("Lunch at noon?")
    True
    """

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, float]:
        return self._transform(x)
