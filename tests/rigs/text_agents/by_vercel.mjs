// The prompt's first word is the provider.
import { readFileSync } from "node:fs";
import { anthropic } from "@ai-sdk/anthropic";
import { google } from "@ai-sdk/google";
import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const prompt = readFileSync(0, "utf8").trim();
const models = { openai: openai("gpt-4o"), anthropic: anthropic("claude-haiku-4-5"), google: google("gemini-2.5-flash") };
const inputSchema = z.object({ item: z.string() });
const tools = {
  stock: tool({ inputSchema, execute: ({ item }) => `stocked-${item}` }),
  order: tool({ inputSchema, execute: ({ item }) => `ordered-${item}` }),
};
const generate = prompt.includes("streamed") ? streamText : generateText;
const result = await generate({ model: models[prompt.split(" ")[0]], prompt, tools, stopWhen: stepCountIs(3) });
console.log(await result.text);
