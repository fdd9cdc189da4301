"""The official Python client takes a workflow from its first check to its outputs, in each protocol era."""

import json
import os
import tempfile
import unittest
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.types import ElicitRequestParams, ElicitResult

WORKFLOW = Path(__file__).with_name("workflow.yaml").read_text(encoding="utf-8")
TESTS = Path(__file__).with_name("workflow.test.yaml").read_text(encoding="utf-8")


class Journey(unittest.IsolatedAsyncioTestCase):
    async def test_with_a_handshake(self) -> None:
        await self.connect("legacy", "2025-11-25")

    async def test_stateless(self) -> None:
        await self.connect("auto", "2026-07-28")

    async def connect(self, mode: str, version: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            flow = StdioServerParameters(command=os.environ["FLOW"], args=["mcp", "--db", f"{folder}/store.db"])
            async with Client(flow, mode=mode, elicitation_callback=self.approve) as self.client:
                self.assertEqual(self.client.protocol_version, version)
                await self.rehearse()
                await self.run_durably()

    async def approve(self, context: object, params: ElicitRequestParams) -> ElicitResult:
        self.assertIn("Print 120 pages?", params.message)
        return ElicitResult(action="accept", content={"decision": "approve"})

    async def call(self, tool: str, **arguments: object) -> dict[str, Any]:
        result = await self.client.call_tool(f"flowstate_{tool}", arguments)
        self.assertFalse(result.is_error, result)
        document: dict[str, Any] = result.structured_content
        return document

    async def rehearse(self) -> None:
        bad = WORKFLOW.replace("inputs.copies", "inputs.copy")
        files = [{"name": "good.yaml", "source": WORKFLOW}, {"name": "bad.yaml", "source": bad}]
        checked = await self.call("validate", files=files)
        self.assertEqual([len(file.get("diagnostics", [])) for file in checked["report"]["files"]], [0, 1])

        tested = await self.call("test", workflow=WORKFLOW, tests=TESTS)
        self.assertEqual([case["passed"] for case in tested["cases"]], [True])

        commands = ["until proof", "inspect steps.pages.value + 1"]
        debugged = await self.call("debug", workflow=WORKFLOW, tests=TESTS, commands=commands)
        self.assertRegex(json.dumps(debugged["session"]), r"\b73\b")

    async def run_durably(self) -> None:
        started = await self.call("run", source=WORKFLOW, inputs={"copies": 5}, wait="30s")
        run = started["workflowId"]
        [gate] = started["run"]["progress"]["pendingWaits"]
        self.assertEqual(gate["prompt"], "Print 120 pages?")

        answer = {"approved": True}
        await self.call("signal", workflowId=run, name=gate["signalName"], gate=gate["address"], payload=answer)
        ended = await self.call("get", workflowId=run, wait="30s")
        self.assertEqual((ended["status"], ended["runOutputs"]), ("STATUS_COMPLETED", {"printed": 120}))


if __name__ == "__main__":
    unittest.main()
