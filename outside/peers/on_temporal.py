"""Ten activities that do nothing, as a hand-written Temporal workflow. Takes a port to serve on, and Temporal's."""

import asyncio
import sys
import uuid
from datetime import timedelta

import front
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker


@activity.defn
async def nothing(step: int) -> int:
    return step


@workflow.defn
class Ten:
    @workflow.run
    async def run(self) -> str:
        for step in range(10):
            await workflow.execute_activity(nothing, step, start_to_close_timeout=timedelta(minutes=1))
        return "done"


async def main() -> None:
    client, loop = await Client.connect(f"127.0.0.1:{sys.argv[2]}"), asyncio.get_running_loop()

    def run() -> str:
        started = client.execute_workflow(Ten.run, id=str(uuid.uuid4()), task_queue="ten")
        return asyncio.run_coroutine_threadsafe(started, loop).result()

    runner = UnsandboxedWorkflowRunner()
    async with Worker(client, task_queue="ten", workflows=[Ten], activities=[nothing], workflow_runner=runner):
        await asyncio.to_thread(front.serve, int(sys.argv[1]), run)


asyncio.run(main())
