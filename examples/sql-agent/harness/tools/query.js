export const description = "Runs SQL on the shop's SQLite database";
export const parameters = {
  type: "object",
  properties: { sql: { type: "string" } },
  required: ["sql"],
};

export default async function ({ sql }, agent) {
  const { output, status } = await agent.shell("sqlite3 -bail -header -cmd '.read shop.sql'", sql);
  if (status !== 0) throw new Error(output);
  return output || "no rows";
}
