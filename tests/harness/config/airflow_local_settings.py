"""
Let Airflow start on PyMySQL.

With any MySQL URL, Airflow registers a date converter with mysqlclient, which needs a C compiler to install.
It does the same for PyMySQL, the driver that the tests use, so an empty module can take the first.
"""

import importlib.util
import sys
import types

__all__ = []

if "MySQLdb" not in sys.modules and not importlib.util.find_spec("MySQLdb"):
    _converters = types.SimpleNamespace(conversions={}, DateTime2literal=None)
    sys.modules["MySQLdb.converters"] = _converters
    sys.modules["MySQLdb"] = types.SimpleNamespace(converters=_converters)
