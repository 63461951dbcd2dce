"""
Prints a fresh Authorization header as JSON, for Claude Code's `headersHelper`. It needs only Python.

    python3 sign_in.py https://airflow.example.com ~/.airflow-login.json

The file holds {"username": "...", "password": "..."}. Let nobody else read it.
"""

import json
import sys
from pathlib import Path
from urllib.request import Request, urlopen

airflow, login = sys.argv[1].rstrip("/"), Path(sys.argv[2]).expanduser()
request = Request(f"{airflow}/auth/token", login.read_bytes(), {"Content-Type": "application/json"})
try:
    with urlopen(request, timeout=9) as response:
        print(json.dumps({"Authorization": f"Bearer {json.load(response)['access_token']}"}))
except OSError as error:
    sys.exit(f"Could not sign in to {airflow}: {error}. Check the address, and the login in {login}.")
