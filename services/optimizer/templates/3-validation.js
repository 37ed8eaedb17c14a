// Action validation: a call with a known fault is mended, or refused before it runs.
const RULES = [
{{ entries }}
];

const typeOf = (value) => (Array.isArray(value) ? "array" : typeof value);

function convert(value, type) {
  if (type === "string") return typeof value === "object" ? value : String(value);
  try {
    const parsed = JSON.parse(value);
    // A long identifier would lose digits as a number.
    if (typeOf(parsed) === type && !(Math.abs(parsed) > Number.MAX_SAFE_INTEGER)) return parsed;
  } catch {}
  return type === "array" ? [value] : value;
}

export function beforeAction(call) {
  const name = RULES.find((rule) => rule.alias === call.name)?.tool ?? call.name;
  const args = { ...call.args };
  const rules = RULES.filter((rule) => rule.tool === name);
  for (const { key, from } of rules) {
    if (from && from in args && !(key in args)) {
      args[key] = args[from];
      delete args[from];
    }
  }
  for (const { key, type, required } of rules) {
    if (required && !(key in args)) return { block: `${name} needs the argument \`${key}\`` };
    if (type && args[key] != null && typeOf(args[key]) !== type) {
      args[key] = convert(args[key], type);
      if (typeOf(args[key]) !== type) return { block: `\`${key}\` must be of type ${type}` };
    }
  }
  if (name !== call.name || JSON.stringify(args) !== JSON.stringify(call.args)) return { name, args };
}
