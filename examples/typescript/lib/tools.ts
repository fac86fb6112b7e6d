import { tool } from "ai";
import { z } from "zod";

const inputSchema = z.object({ item: z.string() });

export const tools = {
  stock: tool({ description: "Count the units of an item.", inputSchema, execute: ({ item }) => 10 * item.length }),
  order: tool({ description: "Order more of an item.", inputSchema, execute: ({ item }) => `Ordered ${item}.` }),
};
