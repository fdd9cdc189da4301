"""A Flowstate plugin on the stock protobuf package. It sells things, keeps secrets, and misbehaves on request.

It needs the Python code for Flowstate's .proto files on its path, and till.proto compiled to `till.binpb` beside that.
With the argument `stream`, it has the capability of progress.
"""

import base64
import json
import os
import socketserver
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from flowstate.plugin.v1 import plugin_pb2 as plugin
from google.protobuf import json_format

STREAMS = "stream" in sys.argv
PRICE = 40


class Refusal(Exception):
    """A Connect error, perhaps with the plugin's word on whether to try again."""

    def __init__(self, code, message, **verdict):
        self.error = {"code": code, "message": message}
        if verdict:
            value = base64.b64encode(plugin.ExecuteResponse(**verdict).SerializeToString()).decode().rstrip("=")
            self.error["details"] = [{"type": "flowstate.plugin.v1.ExecuteResponse", "value": value}]


def describe(_request):
    schema = (Path(os.environ["PYTHONPATH"]) / "till.binpb").read_bytes()
    sell = {
        "name": "sell",
        "summary": "Ring up a sale.",
        "input_descriptor": schema,
        "input_message": "till.Sale",
        "output_descriptor": schema,
        "output_message": "till.Receipt",
        "secret_inputs": ["pin"],
    }
    echo = {
        "name": "echo",
        "secret_inputs": ["token"],
        "deferred_inputs": ["when", "outputs"],
        "expression_inputs": ["when"],
        "needs_scope": True,
        "shapes_outputs": True,
    }
    capabilities = [plugin.CAPABILITY_TASKS, plugin.CAPABILITY_SECRETS] + [plugin.CAPABILITY_TASK_PROGRESS] * STREAMS
    manifest = plugin.PluginManifest(
        name="till", version="1.4.2", description="A shop's till.", capabilities=capabilities, schemes=["drawer"]
    )
    for task in [sell, echo, {"name": "act"}]:
        manifest.tasks.add(**task)
    return plugin.DescribeResponse(manifest=manifest)


def resolve(request):
    if request.ref.name == "later":
        raise Refusal("unavailable", "the drawer is stuck")
    if request.ref.name != "pin":
        raise Refusal("not_found", "the drawer has no such thing")
    value = f"drawer-pin-of-{request.namespace}-{request.identity.subject}"
    print(value, file=sys.stderr, flush=True)
    return plugin.ResolveResponse(value=value.encode())


def answer(**outputs):
    response = plugin.ExecuteResponse()
    for name, value in outputs.items():
        kind = "int64_value" if isinstance(value, int) else "string_value"
        setattr(response.outputs.named_values[name].literal, kind, value)
    return response


def envelope(payload, flags=0):
    return struct.pack(">BI", flags, len(payload)) + payload


PROGRESS = envelope(plugin.ExecuteStreamResponse(progress={"phase": 1}).SerializeToString())


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        method = self.path.removeprefix("/flowstate.plugin.v1.")
        try:
            if self.headers["Flowstate-Plugin-Token"] != os.environ["FLOWSTATE_PLUGIN_TOKEN"]:
                raise Refusal("permission_denied", "the token is wrong")
            if STREAMS and method == "TaskService/ExecuteStream":
                self.stream(plugin.ExecuteStreamRequest.FromString(body[5:]))
            else:
                message = self.unary(method, body).SerializeToString()
                self.begin(200, "application/proto")
                self.wfile.write(message)
        except Refusal as refusal:
            self.begin(500, "application/json")
            self.wfile.write(json.dumps(refusal.error).encode())
        except ConnectionError:
            pass

    def begin(self, status, content_type):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def unary(self, method, body):
        if method == "PluginService/Describe":
            return describe(plugin.DescribeRequest.FromString(body))
        if method == "PluginService/Health":
            return plugin.HealthResponse(status=plugin.HealthResponse.STATUS_SERVING)
        if method == "SecretService/Resolve":
            return resolve(plugin.ResolveRequest.FromString(body))
        if method == "TaskService/Execute" and not STREAMS:
            return self.execute(plugin.ExecuteRequest.FromString(body))
        raise Refusal("unimplemented", method)

    def stream(self, request):
        self.begin(200, "application/connect+proto")
        self.wfile.write(PROGRESS)
        end = {}
        try:
            if (response := self.execute(request)) is not None:
                self.wfile.write(envelope(plugin.ExecuteStreamResponse(response=response).SerializeToString()))
        except Refusal as refusal:
            end["error"] = refusal.error
        self.wfile.write(envelope(json.dumps(end).encode(), flags=2))

    def execute(self, request):
        inputs = request.task.inputs
        if request.task.name == "sell":
            return answer(total=PRICE * inputs["count"].literal.int64_value)
        if request.task.name == "echo":
            text = json_format.MessageToJson(request, indent=None)
            print(text, file=sys.stderr, flush=True)
            if "fail" in inputs:
                raise Refusal("invalid_argument", text)
            return answer(request=text, **{value.literal.string_value or name: 1 for name, value in inputs.items()})
        return self.act(inputs["how"].literal.string_value)

    def act(self, how):
        Handler.calls += 1
        match how:
            case "crash":
                os._exit(7)
            case "hang":
                threading.Event().wait()
            case "huge":
                return answer(text="x" * (65 << 20))
            case "garble":
                self.wfile.write(b"\x00\x00\x00\x00\x02\xff\xff\r\n\r\n")
            case "reference":
                return plugin.ExecuteResponse(outputs={"named_values": {"it": {"secret_ref": {"scheme": "env"}}}})
            case "busy" if Handler.calls == 1:
                raise Refusal("invalid_argument", "not yet", retryable=True, retry_after={"nanos": 1000})
            case "doubt":
                raise Refusal("unavailable", "the card may have been charged", unknown_outcome=True)
            case "chatter":
                for stream in [sys.stderr, sys.stdout]:
                    print("\x1b[2Jding\n" * 50_000, file=stream, flush=True)
            case "progress":
                while True:
                    self.wfile.write(PROGRESS * 1000)
            case "nothing":
                return None
            case "spawn":
                return answer(helper=subprocess.Popen(["/bin/sleep", "600"]).pid, folder=os.getcwd())
        return answer(calls=Handler.calls, process=os.getpid(), variables=" ".join(sorted(os.environ)))

    calls = 0


def main():
    path = os.environ["FLOWSTATE_PLUGIN_SOCKET"]
    server = socketserver.ThreadingUnixStreamServer(path, Handler)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"FLOWSTATE-PLUGIN|1|3|unix|{path}", flush=True)
    os.read(int(os.environ["FLOWSTATE_PLUGIN_HOST_FD"]), 1)
    os._exit(0)


main()
