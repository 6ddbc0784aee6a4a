// The refund desk of ../apps.py on the Vercel AI SDK: node app.mjs API BASE_URL PORT
// Only its base URL and the header x-session-id are there for the gateway.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const [api, baseURL, port] = process.argv.slice(2);
const provider = { baseURL, apiKey: "sk-app" };
const model =
  api === "anthropic" ? createAnthropic(provider)("claude-test") : createOpenAI(provider)[api]("gpt-4.1");
const histories = new Map();

async function say({ sessionId, prompt, text }) {
  const messages = [...(histories.get(sessionId) ?? []), { role: "user", content: text }];
  const refunded = [];
  const refund = tool({
    description: "Refunds an order.",
    inputSchema: z.object({ order_id: z.string() }),
    execute: async ({ order_id }) => {
      refunded.push(order_id);
      return `Order ${order_id} is refunded.`;
    },
  });
  const result = streamText({
    model,
    system: prompt,
    messages,
    tools: { refund },
    maxOutputTokens: 500,
    stopWhen: stepCountIs(4),
    headers: { "x-session-id": sessionId },
  });
  for await (const part of result.fullStream) {
    if (part.type === "error" || part.type === "tool-error") throw part.error;
  }
  // Since version 7, `response` has only the last step's messages.
  const added = (await result.responseMessages) ?? (await result.response).messages;
  histories.set(sessionId, [...messages, ...added]);
  return { reply: await result.text, refunded };
}

createServer(async (request, response) => {
  try {
    response.end(JSON.stringify(await say(await json(request))));
  } catch (error) {
    response.writeHead(500).end(String(error));
  }
}).listen(Number(port), "127.0.0.1");
