// What was read, the settings, what the page leaves out, and the meaning of its terms.

const STEPS = { mine: "Mining", train: "Training", evaluate: "Back-test" };

function aboutView(root) {
  const spelled = (rows) => facts(rows.map(([name, value]) => [name, typeof value === "number" ? fixed(value) : value]));
  const card = (run) =>
    el("section.card", { "data-verb": run.verb },
      heading(STEPS[run.verb], `Finished on ${day(run.finished)}.`),
      Object.entries(run.sections).map(([title, rows]) => rows.length > 0 && [el("h3", title), spelled(rows)]));
  const { baskets: least, customers, llr: ratio } = DATA.strong;
  const terms = [
    ...["lift", "confidence", "support", "llr"].map((key) => [MEASURES[key].label, MEASURES[key].meaning]),
    ["Customers", "Known customers who had both items in one basket"],
    ["Strong pair", `At least ${least} baskets, an LLR of ${ratio}, which chance gives once in 1,000 pairs, and not the habit of a few customers`],
    ["Few customers", `Under ${customers} known customers, and under half of what is usual for that many baskets`],
    ["Best evidence", "Strong pairs first, then by LLR"],
  ];
  const leftOut = DATA.leftOut.length
    ? DATA.leftOut
    : ["No item, pair, rule or bundle of the run was left out."];
  fill(root, el("div.stack",
    el("div.columns",
      el("section.card", { id: "left-out" }, el("h2", "What was left out"),
        el("ul.notes", [...leftOut, DATA.neighbors.together && "Each list of trained neighbors is cut to its first few.", "The run's tables hold everything. Customers' histories are not in the page."].map((text) => text && el("li", text)))),
      el("section.card", el("h2", "Terms"), el("ul.notes", terms.map(([term, meaning]) => el("li", el("span.name", term), ". ", meaning, "."))))),
    el("div.columns.steps", DATA.runs.map(card))));
}
