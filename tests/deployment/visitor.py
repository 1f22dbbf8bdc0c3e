"""Runs in a container of the test's stack. Makes each request in the JSON on its input, and prints the answers."""

import json
import ssl
import sys

import httpx

authority, requests = json.load(sys.stdin)
with httpx.Client(verify=ssl.create_default_context(cadata=authority), timeout=60) as client:
    answers = {}
    for name, (url, body) in requests.items():
        try:
            kind = "application/json" if body else "application/protobuf"
            answer = client.post(url, content=body, headers={"content-type": kind})
            answers[name] = [answer.status_code, answer.text]
        except httpx.ConnectError:
            answers[name] = [None, "no connection"]
print(json.dumps(answers))
