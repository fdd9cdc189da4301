"""A client that grpcio-tools generates from our .proto files, against a server that takes tokens."""

import importlib
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import grpc

PROTO = Path(__file__).parents[2] / "crates/api/proto"

SOURCE = """\
edition: v2026.3
name: release
steps:
  - id: gate
    wait_for_signal: {name: go, prompt: "Ship it?"}
outputs:
  verdict:
    value: ${steps.gate.sender.identity.subject} says ${steps.gate.payload.word}
"""


def bearer(name: str) -> list[tuple[str, str]]:
    return [("authorization", f"Bearer {os.environ[name]}")]


class Gate(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        folder = cls.enterClassContext(tempfile.TemporaryDirectory())
        outputs = [f"--python_out={folder}", f"--grpc_python_out={folder}"]
        files = sorted(PROTO.rglob("*.proto"))
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", f"-I{PROTO}", *outputs, *files], check=True)
        sys.path.insert(0, folder)
        cls.pb = importlib.import_module("flowstate.v1.run_pb2")
        channel = grpc.insecure_channel(os.environ["ADDRESS"], options=[("grpc.enable_http_proxy", 0)])
        stubs = importlib.import_module("flowstate.v1.service_pb2_grpc")
        cls.service = stubs.WorkflowServiceStub(cls.enterClassContext(channel))

    def test_a_run_passes_its_gate(self) -> None:
        started = self.service.Run(self.pb.RunRequest(source=SOURCE, wait={"seconds": 50}), metadata=bearer("CLERK"))
        (gate,) = started.run.progress.pending_waits
        self.assertEqual(gate.prompt, "Ship it?")

        signal = self.pb.SignalRequest(workflow_id=started.workflow_id, name="go", gate=gate.address)
        signal.payload.named_values["word"].literal.string_value = "yes"
        self.assert_fails(grpc.StatusCode.NOT_FOUND, "no such run", self.service.Signal, signal, bearer("OUTSIDER"))
        self.service.Signal(signal, metadata=bearer("CONTROLLER"), compression=grpc.Compression.Gzip)

        get = self.pb.GetRequest(workflow_id=started.workflow_id, wait={"seconds": 50}, wait_for_end=True)
        ended = self.service.Get(get, metadata=bearer("CLERK"), timeout=100)
        self.assertEqual(ended.run_outputs.values["verdict"].literal.string_value, "controller says yes")

    def test_refusals_arrive_as_statuses(self) -> None:
        run, request = self.service.Run, self.pb.RunRequest
        self.assert_fails(grpc.StatusCode.UNAUTHENTICATED, "Bearer", run, request(source=SOURCE), [])
        self.assert_fails(grpc.StatusCode.INVALID_ARGUMENT, "é", run, request(source=SOURCE + "é: 1"), bearer("CLERK"))
        self.assert_fails(
            grpc.StatusCode.RESOURCE_EXHAUSTED, "limit", run, request(source=" " * 2**23), bearer("CLERK")
        )
        faults = request(source=SOURCE + "".join(f"key {n} {'é' * 70}: 1\n" for n in range(100)))
        self.assert_fails(grpc.StatusCode.INVALID_ARGUMENT, "not valid", run, faults, bearer("CLERK"))

    def assert_fails(self, code, words, method, request, metadata) -> None:
        with self.assertRaises(grpc.RpcError) as caught:
            method(request, metadata=metadata, timeout=100)
        self.assertEqual(caught.exception.code(), code, caught.exception.details())
        self.assertIn(words, caught.exception.details())


if __name__ == "__main__":
    unittest.main()
