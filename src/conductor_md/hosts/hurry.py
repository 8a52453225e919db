"""Cheaper imports for a process that answers one hook and exits. Imports are half of its time.

Only the launcher's script calls `hurry`, and nothing depends on it: `conductor hook` gives the same
answers without it, more slowly.
"""

import collections
import gc
import os
import sys
import typing
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

_TOP = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_field_getter = vars(collections)["_tuplegetter"]  # as `namedtuple` does; a property is slower


class _OwnModules:
    """Finds this package's modules where they are, without asking three finders and listing folders."""

    @staticmethod
    def find_spec(name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        if not name.startswith("conductor_md."):
            return None
        if not os.path.isfile(file := f"{_TOP}{os.sep}{name.replace('.', os.sep)}.py"):
            return None
        spec = ModuleSpec(name, SourceFileLoader(name, file), origin=file)
        spec.has_location = True
        return spec


class _Postponed(ModuleType):
    """Stands for a module until something uses more of it than the attributes that it was given."""

    def __getattr__(self, name: str) -> Any:
        if name == "__path__":  # asked by the import statement itself
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


class _Record(tuple[Any, ...]):
    """A named tuple's methods, written once. `typing.NamedTuple` compiles them anew for each class."""

    __slots__ = ()
    _fields: tuple[str, ...]
    _field_defaults: dict[str, Any]

    def __new__(cls, /, *values: Any, **named: Any) -> "_Record":
        if named or len(values) != len(cls._fields):
            rest, known = cls._fields[len(values) :], cls._field_defaults | named
            if len(values) > len(cls._fields) or not named.keys() <= set(rest) <= known.keys():
                raise TypeError(f"{cls.__name__} takes {', '.join(cls._fields)}")
            values += tuple(known[name] for name in rest)
        return tuple.__new__(cls, values)

    @classmethod
    def _make(cls, values: Iterable[Any]) -> "_Record":
        if len(made := tuple.__new__(cls, values)) != len(cls._fields):
            raise TypeError(f"{cls.__name__} takes {', '.join(cls._fields)}")
        return made

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def _replace(self, /, **changes: Any) -> "_Record":
        return self._make((self._asdict() | changes).values())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self._asdict().items())})"


def record_class(name: str, body: dict[str, Any]) -> type:
    """The class that `typing.NamedTuple` would make of *body*."""
    fields = tuple(body["__annotations__"])
    getters = {field: _field_getter(number, None) for number, field in enumerate(fields)}
    defaults = {field: body[field] for field in fields if field in body}
    facts = {"__slots__": (), "__match_args__": fields, "_fields": fields, "_field_defaults": defaults}
    return type(name, (_Record,), body | getters | facts)


def hurry() -> None:
    gc.disable()
    sys.meta_path.insert(0, _OwnModules)
    # pathlib imports urllib and ipaddress for one function, and hashlib loads all of OpenSSL.
    _postpone("urllib.parse").__dict__["quote_from_bytes"] = _quoted
    with suppress(ImportError):  # sqlite3 wants three classes, and Python 3.11 would define them twice
        times = {name: getattr(import_module("_datetime"), name) for name in ("date", "time", "datetime")}
        vars(_postpone("datetime")).update(times)
    with suppress(ImportError):
        own = import_module("_sha2" if sys.version_info >= (3, 12) else "_sha256")
        _postpone("hashlib").__dict__["sha256"] = own.sha256
    meta: Any = getattr(typing, "NamedTupleMeta", None)
    if meta is not None:
        usual = meta.__new__

        def new(cls: type, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
            is_own = body["__module__"].startswith("conductor_md.") and len(bases) == 1
            is_plain = is_own and "__annotations__" in body
            return record_class(name, body) if is_plain else usual(cls, name, bases, body)

        meta.__new__ = staticmethod(new)


def _postpone(name: str) -> _Postponed:
    """A stand-in for the module *name*, which is used unless that is loaded already."""
    sys.modules.setdefault(name, stand_in := _Postponed(name))
    return stand_in


def _quoted(data: bytes, safe: str = "/") -> str:
    kept = (chr(byte) for byte in data)
    return "".join(
        c if (c.isascii() and c.isalnum()) or c in f"_.-~{safe}" else f"%{ord(c):02X}" for c in kept
    )
