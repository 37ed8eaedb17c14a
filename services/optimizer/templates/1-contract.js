// The tool contract: what earlier runs showed of the tools, told before the first turn.
const TERMS = [
{{ entries }}
];

export function onStart({ messages }) {
  const contract = ["About your tools:", ...TERMS].join("\n- ");
  const system = messages[0].role === "system" ? [messages.shift().content] : [];
  return { messages: [{ role: "system", content: [...system, contract].join("\n\n") }, ...messages] };
}
