// The console's clients, which are generated from the .proto files.

import { createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";

import { OperatorService } from "./gen/flowstate/v1/operator_pb";
import { WorkflowService } from "./gen/flowstate/v1/service_pb";
import { sendToken } from "./token";

const transport = createConnectTransport({ baseUrl: "/console/api", useBinaryFormat: true, interceptors: [sendToken] });

export const flow = createClient(WorkflowService, transport);
export const operator = createClient(OperatorService, transport);
