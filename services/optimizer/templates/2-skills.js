// Retrieved skills: a task is told the steps that solved the tasks most like it.
const SKILLS = [
{{ entries }}
];
// Of the weight of a skill's cues.
const LEAST_SHARE = 0.25;

export function onStart({ messages }, { task }) {
  const text = task.toLowerCase();
  const weigh = (cues) => cues.reduce((sum, [, weight]) => sum + weight, 0);
  const share = ({ cues }) =>
    weigh(Object.entries(cues).filter(([cue]) => text.includes(cue))) / weigh(Object.entries(cues));
  const [best] = SKILLS.toSorted((a, b) => share(b) - share(a));
  if (share(best) < LEAST_SHARE) return;
  const skill = `Tasks like this one were solved by calling ${best.steps.join(", then ")}.`;
  const system = messages[0].role === "system" ? [messages.shift().content] : [];
  return { messages: [{ role: "system", content: [...system, skill].join("\n\n") }, ...messages] };
}
