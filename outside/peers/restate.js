// Ten recorded steps that do nothing, as a Restate service. Takes the port to serve on.

import http2 from "node:http2";
import { createEndpointHandler, service } from "@restatedev/restate-sdk";

const ten = service({
  name: "ten",
  handlers: {
    /** @param {import("@restatedev/restate-sdk").Context} context */
    async run(context) {
      for (let step = 0; step < 10; step++) {
        await context.run(`s${step}`, () => step);
      }
      return "done";
    },
  },
});

http2.createServer(createEndpointHandler({ services: [ten] })).listen(Number(process.argv[2]), "127.0.0.1");
