// The child's end of the protocol, and the `agent` and `console` that scripts see.

const MOST_PRINTED = 4000;
const MOST_FRAMES_SHOWN = 6;
const STUCK = "it ran out of memory, or awaits a promise that nothing will settle";

// The host adds `read` and `write`.
export const files = {};

// The parent's unfinished calls, the innermost last. Each queues what it asks for, so a script may
// start many requests at once although the parent gets them one by one.
const calls = [];
let printed = "";

function ask(request) {
  // Made here, its stack has the script's line.
  const error = new Error();
  return new Promise((resolve, reject) => {
    const fail = (message) => reject(Object.assign(error, { message }));
    calls.at(-1).requests.push({ request: plain(request), resolve, fail });
  });
}

const agent = {
  state: {},
  chat: (messages) => ask({ method: "chat", messages }),
  run: (messages) => ask({ method: "run", messages }),
  callTool: (name, args = {}) => ask({ method: "callTool", name, args }),
  shell: (command, stdin = "") => ask({ method: "shell", command, stdin }),
  readFile: async (path) => files.read(path),
  writeFile: async (path, text) => files.write(path, text),
};

function print(...values) {
  if (printed.length >= MOST_PRINTED) return;
  const show = (value) => (value instanceof Object && !(value instanceof Error) ? attemptJson(value) : String(value));
  printed = `${printed}${values.map(show).join(" ")}\n`.slice(0, MOST_PRINTED);
}
globalThis.console = { log: print, info: print, warn: print, error: print, debug: print };

function attemptJson(value) {
  try {
    return JSON.stringify(value);
  } catch {
    return String(value);
  }
}

// Half of a surrogate pair, which slicing a text can leave, is not UTF-8.
const toJson = (value) => JSON.stringify(value, (_, part) => (typeof part === "string" ? part.toWellFormed() : part));
const plain = (value) => JSON.parse(toJson(value) ?? "null");

function describe(error) {
  // With no memory left for an error, QuickJS throws null.
  if (error === null) return "null was thrown: it may be out of memory";
  if (!(error instanceof Error)) return `${attemptJson(error)} was thrown`;
  const frames = (error.stack ?? "").split("\n").filter((frame) => /\.m?js:/.test(frame));
  return [String(error), ...frames.slice(0, MOST_FRAMES_SHOWN)].join("\n");
}

async function begin(work) {
  const call = { requests: [] };
  calls.push(call);
  try {
    call.end = { returned: plain(await work()) };
  } catch (error) {
    call.end = { threw: describe(error) };
  }
}

async function load(module) {
  const exports = await import(`./${module}`);
  const functions = Object.keys(exports).filter((name) => typeof exports[name] === "function");
  return { functions, description: exports.description, parameters: exports.parameters };
}

const orders = {
  load: ({ module }) => begin(() => load(module)),
  tell: ({ facts }) => begin(() => void Object.assign(agent, facts)),
  call: ({ module, export: name, arguments: given }) =>
    begin(async () => (await import(`./${module}`))[name](...given, agent)),
  resolve: ({ value }) => calls.at(-1).requests.shift().resolve(value),
  reject: ({ error }) => calls.at(-1).requests.shift().fail(error),
};

export function obey(line) {
  const order = JSON.parse(line);
  orders[order.order](order);
}

// Called once nothing more can run.
export function report(failures) {
  const [next] = calls.at(-1).requests;
  const stuck = { threw: failures.length ? describe(failures[0]) : STUCK };
  const line = toJson({ printed, event: next ? { asked: next.request } : (calls.pop().end ?? stuck) });
  printed = "";
  return line;
}
