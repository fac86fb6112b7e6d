import { readFileSync } from "node:fs";
import { POST } from "./app/api/chat/route.ts";

const history = JSON.parse(readFileSync(process.env.GOLDGATE_HISTORY, "utf8"));
const odd = history.find((said) => typeof said.content !== "string" || said.tool_calls?.length || said.role === "tool");
if (odd) throw new Error(`Teach goldgate_agent.mjs to pass on this part of the history: ${JSON.stringify(odd)}`);
const messages = [...history, { role: "user", content: readFileSync(0, "utf8") }].map(
  ({ role, content }, index) => ({ id: `${index}`, role, content, parts: [{ type: "text", text: content }] }),
);
const body = { id: process.env.GOLDGATE_SESSION, messages };
const response = await POST(new Request("http://localhost/", { method: "POST", body: JSON.stringify(body) }));
if (!response.ok) throw new Error(`HTTP ${response.status}: ${await response.text()}`);
process.stdout.write(await response.text(), () => process.exit());
