// Recovery: a run that goes round in circles is told so, then stopped, and its last turn answers.
// How many steps in a row may repeat an earlier call and result, and how many may fail.
const ALLOWED = {
{{ entries }}
};

const recall = (state) => (state.recovery ??= { results: new Map(), repeats: 0, errors: 0 });
const REFUSAL = "this call has told you nothing new, so it was not run again. Try another, or answer.";

export function beforeAction({ name, args }, { state }) {
  const { results, repeats } = recall(state);
  if (repeats > ALLOWED.repeats + 1 && results.has(JSON.stringify([name, args]))) return { block: REFUSAL };
}

export function afterStep({ type, name, args, result, isError }, { state }) {
  if (type !== "tool" || result === REFUSAL) return;
  const [run, call] = [recall(state), JSON.stringify([name, args])];
  run.repeats = run.results.get(call) === result ? run.repeats + 1 : 0;
  run.errors = isError ? run.errors + 1 : 0;
  run.results.set(call, result);
  if (run.repeats > ALLOWED.repeats) {
    return { note: "You are repeating calls and getting the same results. Do something else, or answer." };
  }
  if (run.errors > ALLOWED.errors) {
    return { note: `${run.errors} calls in a row have failed. Read the errors, and change your approach.` };
  }
}

export function beforeModel({ messages, turn, turnsLeft }) {
  if (turnsLeft > 0 || turn === 1) return;
  const content = "This is your last turn. Give your best answer now, from what you have.";
  return { messages: [...messages, { role: "user", content }], tools: [] };
}
