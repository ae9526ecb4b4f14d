"use strict";
// Whatever comes from the data enters the page through append(), as text. Nothing is parsed as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const POSTS_PER_PAGE = 20;
const CHART_HEIGHT = 180;
const INITIAL_FLAG_COUNT = 7;
let postsShown = POSTS_PER_PAGE;
const INITIAL_ENGINE_COUNT = 12;
const GROUP_FILTERS = ["language", "pair", "system"];
let allFlagsShown = false;
let allEnginesShown = false;

function populateNode(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}
const html = (tag, attributes, ...children) => populateNode(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  populateNode(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const setContent = (id, ...children) => byId(id).replaceChildren(...children.flat().filter(Boolean));

function createButton(attributes, action, ...children) {
  const node = html("button", attributes, ...children);
  node.addEventListener("click", action);
  return node;
}

const formatNumber = (value) => value.toLocaleString("en");
const formatPostCount = (count) => `${formatNumber(count)} ${count === 1 ? "post" : "posts"}`;
const formatPercent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const total = (groups, name) => sum(groups, (group) => group.counts[name] ?? 0);
const share = (groups, name, of = "rows") => total(groups, name) / (total(groups, of) || 1);
const getLabel = (item, key) => (key === "language" ? item.pair.split("-").at(-1) : item[key]);
const matchesFilters = (item) => GROUP_FILTERS.every((key) => [getLabel(item, key), ""].includes(byId(key).value));
const getSelectedMetric = () => byId("flag").value || "flagged";
const describeMetric = () => (byId("flag").value ? `with ${getSelectedMetric()}` : "flagged");

// The baseline's share, with each pair and system weighted as it is tonight. Null without a baseline.
function getBaselineShare(groups, name, of = "rows") {
  const known = groups.filter((group) => group.before[of]);
  const expected = sum(known, (group) => (group.counts[of] * (group.before[name] ?? 0)) / group.before[of]);
  return total(known, of) ? expected / total(known, of) : null;
}

function drawHeader() {
  const night = data.nights.at(-1).name;
  const inState = (...states) => data.groups.filter((group) => states.includes(group.state));
  const [fell, moved] = [inState("quality_fell"), inState("traffic_changed")];
  const pairs = (groups) => {
    const names = [...new Set(groups.map((group) => group.pair))];
    return names.length > 3 ? `${names.length} pairs` : new Intl.ListFormat("en").format(names);
  };
  const rows = total(data.groups, "rows");
  const languageAlerts = data.languages.filter((entry) => entry.alert);
  // A pair with too few posts is still covered by the test of its target language.
  const steadyLanguages = data.languages.filter((entry) => entry.state === "steady").map((entry) => entry.language);
  const isCovered = (group) => steadyLanguages.includes(getLabel(group, "language"));
  let headline = `${formatNumber(total(data.groups, "flagged"))} of ${formatPostCount(rows)} flagged`;
  if (!rows) headline = "No posts were scored";
  else if (share(data.groups, "unscored") > 0.5) headline = "Most posts could not be scored";
  else if (fell.length) headline = `Quality fell for ${pairs(fell)}`;
  else if (languageAlerts.length) headline = `Quality fell for ${new Intl.ListFormat("en").format(languageAlerts.map((entry) => entry.name))}`;
  else if (moved.length) headline = `The posts changed for ${pairs(moved)}`;
  else if (total(data.groups.filter((group) => group.state === "steady" || isCovered(group)), "rows") > rows / 2) headline = "Quality is steady";

  const alerts = [...fell, ...languageAlerts, ...moved].map(({ language = "", pair = "", system = "", ...alert }) => {
    const show = createButton({ class: "link" }, () => setFilters({ language, pair, system, flag: "" }), "Show");
    return html("li", { class: alert.state }, html("b", {}, alert.name), `: ${alert.message} `, show);
  });
  if (sum(data.groups, (group) => group.swapped) > rows / 2) {
    alerts.unshift(html("li", { class: "quality_fell" }, "The source and target columns look swapped."));
  }
  for (const [state, why] of [["no_baseline", "no baseline yet"], ["too_few_rows", "too few posts"]]) {
    const names = inState(state).map((group) => group.name);
    const list = names.length > 4 ? `${names.length} pairs and systems` : names.join("; ");
    if (names.length) alerts.push(html("li", {}, `Not judged for drift one by one, with ${why}: ${list}.`));
  }
  document.title = `${headline} · ${night}`;
  setContent("night", `Translation quality · ${night}`);
  setContent("headline", headline);
  setContent("alerts", alerts);
  setContent("signature", "forum-qe", data.model && ` · model ${data.model} · policy ${data.policy}`);
}

function drawTotals(groups) {
  const tile = (title, value, caption) =>
    html("div", {}, html("dt", {}, title), html("dd", {}, value, caption && html("small", {}, caption)));
  const rate = (title, name) => {
    const usual = getBaselineShare(groups, name);
    const caption = usual === null ? formatPostCount(total(groups, name)) : `usually ${formatPercent(usual)}`;
    return tile(title, formatPercent(share(groups, name)), caption);
  };
  const rates = [rate(`Posts ${describeMetric()}`, getSelectedMetric()), rate("Failed", "fail"), rate("Unscored", "unscored")];
  setContent("totals", tile("Posts", formatNumber(total(groups, "rows"))), rates);
}

// A chart at its real size, so that text stays readable on a phone. `height` maps a share to 0-1.
function createChart(id, label, ticks, height) {
  const [left, right, top, bottom] = [36, byId(id).clientWidth - 6, 8, CHART_HEIGHT - 20];
  const y = (value) => bottom - (bottom - top) * height(value);
  const grid = ticks.flatMap((tick) => [
    svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
    svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, `${+(100 * tick).toFixed(2)}%`),
  ]);
  const root = svg("svg", { width: "100%", height: CHART_HEIGHT, role: "img", "aria-label": label }, grid);
  const below = (x, text, anchor = "middle") => svg("text", { x, y: bottom + 16, "text-anchor": anchor }, text);
  const divider = (x, text) => [
    svg("line", { class: "divider", x1: x, x2: x, y1: top, y2: bottom }),
    svg("text", { x: x - 5, y: top + 12, "text-anchor": "end" }, text),
  ];
  setContent(id, root);
  return { left, right, y, below, divider, add: (...nodes) => root.append(...nodes.flat().filter(Boolean)) };
}

function drawScores(groups) {
  const buckets = data.bounds.map((bound, index) => {
    const name = `le_${bound === 1 ? "1.0" : bound}`;
    const [now, usual] = [share(groups, name, "scored"), getBaselineShare(groups, name, "scored")];
    return { from: data.bounds[index - 1] ?? 0, bound, now, usual, count: total(groups, name) };
  });
  const against = buckets[0].usual === null ? "" : `, over ${data.pinned ? "the reference" : "the baseline"} in grey`;
  setContent("scores-note", `Share of posts by score${against}. Square-root scale.`);
  const highest = Math.max(...buckets.flatMap((bucket) => [bucket.now, bucket.usual]));
  const ticks = [0, 0.01, 0.05, 0.15, 0.3, 0.5, 0.75, 1];
  const top = ticks.find((tick) => tick >= Math.max(highest, 0.15));
  const plot = createChart("scores", "Scores", ticks.filter((tick) => tick <= top), (value) => Math.sqrt(value / top));
  const step = (plot.right - plot.left) / buckets.length;
  buckets.forEach(({ from, bound, now, usual, count }, index) => {
    const x = plot.left + index * step;
    const usually = usual === null ? "" : `, usually ${formatPercent(usual)}`;
    const tip = `${from} to ${bound}: ${formatPostCount(count)}, ${formatPercent(now)}${usually}`;
    const bar = (kind, value, inset) => {
      const box = { x: x + inset, width: step - 2 * inset, y: plot.y(value), height: plot.y(0) - plot.y(value) };
      return svg("rect", { class: kind, ...box }, svg("title", {}, tip));
    };
    plot.add(usual && bar("before", usual, 1), bar(bound <= 0.5 ? "low" : "now", now, usual === null ? 1 : step / 4));
    if (step > 28 || ![0.05, 0.95, 0.99].includes(bound)) plot.add(plot.below(x + step, String(bound).replace(/^0/, "")));
  });
  plot.add(plot.below(plot.left, "0"));
}

function drawTrend() {
  const points = data.nights.map((night) => {
    const groups = night.groups.filter(matchesFilters);
    const [rows, fell] = [total(groups, "rows"), groups.some((group) => group.fell)];
    return { ...night, rows, fell, value: share(groups, getSelectedMetric()) };
  });
  const hint = points.length > 1 ? "Red marks a fall in quality." : "It grows with each night in the report.";
  setContent("trend-note", `Share of posts ${describeMetric()}, night by night. ${hint}`);
  const highest = Math.max(...points.map((point) => point.value));
  const step = [0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25].find((size) => 4 * size >= highest);
  const plot = createChart("trend", "Trend", [0, 1, 2, 3, 4].map((index) => index * step), (value) => value / (4 * step));
  const x = (index) => plot.left + ((plot.right - plot.left) * (index + 0.5)) / points.length;
  const line = points.flatMap((point, index) => (point.rows ? [x(index), plot.y(point.value)] : []));
  plot.add(svg("polyline", { points: line.join(" ") }));
  const every = Math.ceil(points.length / Math.floor((plot.right - plot.left) / 64));
  points.forEach(({ name, signature, rows, fell, value }, index) => {
    if (index && signature !== points[index - 1].signature) plot.add(plot.divider(x(index - 0.5), "new model or policy"));
    if ((points.length - 1 - index) % every === 0) plot.add(plot.below(x(index), formatShortName(name)));
    const dot = { class: fell ? "fell" : "now", cx: x(index), cy: plot.y(value), r: fell ? 5 : 3 };
    if (rows) plot.add(svg("circle", dot, svg("title", {}, `${name}: ${formatPercent(value)} of ${formatPostCount(rows)}`)));
  });
}

function formatShortName(name) {
  const day = /^\d{4}-\d\d-\d\d$/.test(name) ? new Date(name) : NaN;
  if (isNaN(day)) return name.length > 10 ? `…${name.slice(-9)}` : name;
  return day.toLocaleDateString("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
}

// Each mark is its class, and where it starts and ends as a share of the track.
function createTrack(...marks) {
  const nodes = marks.filter(Boolean).map(([kind, start, end]) => {
    const node = html("span", { class: kind });
    node.style.left = `${100 * start}%`;
    if (end !== undefined) node.style.width = `${100 * (end - start)}%`;
    return node;
  });
  return html("span", { class: "track" }, nodes);
}

function getRaisedFlags(groups) {
  const names = Object.keys(data.groups[0]?.intervals ?? {}).filter((index) => index !== "flagged" && total(groups, index));
  const isFault = (name) => data.faults.includes(name);
  return names.sort((a, b) => isFault(b) - isFault(a) || total(groups, b) - total(groups, a));
}

function drawFlags(groups) {
  const flags = getRaisedFlags(groups).map((name) => ({ name, now: share(groups, name), usual: getBaselineShare(groups, name) }));
  const faults = flags.filter((flag) => data.faults.includes(flag.name));
  const scale = Math.max(...faults.flatMap((flag) => [flag.now, flag.usual]));
  const tick = flags[0]?.usual === null ? "" : " The tick marks the usual share.";
  setContent("flags-note", flags.length ? `Choose one to see its posts.${tick}` : "No flag was raised.");
  const rows = flags.map((flag) => {
    const { name, now, usual } = flag;
    const marks = faults.includes(flag)
      ? createTrack(["bar", 0, now / scale], usual !== null && ["tick", usual / scale])
      : html("small", {}, data.notes.includes(name) ? "only a note" : "not scored");
    const cells = [html("span", {}, name), marks, html("span", {}, formatPercent(now))];
    const toggle = () => setFilters({ flag: name === getSelectedMetric() ? "" : name });
    const count = html("small", {}, formatNumber(total(groups, name)));
    return createButton({ class: "row", "aria-pressed": name === getSelectedMetric() }, toggle, cells, count);
  });
  const shown = rows.filter((_, index) => allFlagsShown || index < INITIAL_FLAG_COUNT || flags[index].name === getSelectedMetric());
  const expandFlags = () => {
    allFlagsShown = true;
    drawFlags(groups);
  };
  setContent("flags", shown, shown.length < rows.length && createButton({ class: "link" }, expandFlags, `All ${rows.length} flags`));
}

function drawEngines(groups) {
  const hasFallen = (group) => group.state === "quality_fell";
  const isLong = groups.length > INITIAL_ENGINE_COUNT;
  const getLowerBound = (group) => group.intervals[getSelectedMetric()][0];
  const sorted = groups.toSorted((a, b) => hasFallen(b) - hasFallen(a) || getLowerBound(b) - getLowerBound(a));
  const engines = isLong ? sorted.slice(0, allEnginesShown ? undefined : INITIAL_ENGINE_COUNT) : groups;
  const scale = Math.max(...engines.map((group) => group.intervals[getSelectedMetric()][1]));
  const caveat = engines.length > 1 ? " Engines that get different posts can differ for that reason alone." : "";
  setContent("engines-note", `Share ${describeMetric()} and mean score, with 95% intervals.${caveat}`);
  const rows = engines.map((group) => {
    const [[low, high], value] = [group.intervals[getSelectedMetric()], share([group], getSelectedMetric())];
    const tip = `${formatPercent(low)} to ${formatPercent(high)} of ${formatPostCount(group.counts.rows)}`;
    const cells = [
      html("span", {}, group.name),
      createTrack(["range", low / scale, high / scale], ["dot", value / scale]),
      html("span", {}, formatPercent(value)),
      html("small", {}, group.score.map((value) => value.toFixed(2)).join(" ± ")),
    ];
    return html("div", { class: `row ${group.state}`, title: tip }, cells);
  });
  const expandEngines = () => {
    allEnginesShown = true;
    drawEngines(groups);
  };
  setContent("engines", rows, engines.length < groups.length && createButton({ class: "link" }, expandEngines, `All ${groups.length}`));
}

function drawLanguages(groups) {
  const metric = getSelectedMetric();
  const languages = [...Map.groupBy(groups, (group) => getLabel(group, "language"))]
    .map(([name, members]) => ({ name, members, now: share(members, metric), usual: getBaselineShare(members, metric) }))
    .sort((a, b) => b.now - a.now);
  const scale = Math.max(...languages.flatMap((entry) => [entry.now, entry.usual])) || 1;
  const rows = languages.map(({ name, members, now, usual }) => {
    const state = data.languages.find((entry) => entry.language === name)?.state ?? members[0].state;
    const cells = [
      html("span", {}, name),
      createTrack(["bar", 0, now / scale], usual !== null && ["tick", usual / scale]),
      html("span", {}, formatPercent(now)),
      html("small", {}, formatPostCount(total(members, "rows"))),
    ];
    const toggle = () => setFilters({ language: name === byId("language").value ? "" : name });
    return createButton({ class: `row ${state}`, "aria-pressed": name === byId("language").value }, toggle, cells);
  });
  byId("languages-section").hidden = byId("language").length <= 2;
  setContent("languages-note", `Share ${describeMetric()} of all posts into each language. The tick marks the usual share.`);
  setContent("languages", rows);
}

function renderSide(fragments, language) {
  const blank = !fragments?.some(([, text]) => text.trim());
  const nodes = (blank ? [["gap", fragments ? "empty" : "no text"]] : fragments).map(([kind, text]) =>
    kind === "plain" ? text : html(kind === "gap" ? "span" : "mark", { class: kind }, text),
  );
  return html("div", { class: "side", dir: "auto", lang: language?.replace("_", "-") ?? "" }, nodes);
}

function renderPost(post) {
  const details = [post.score !== null && `score ${post.score.toFixed(2)}`, post.name, post.id && `id ${post.id}`];
  const link = post.url && html("a", { href: post.url, target: "_blank", rel: "noopener noreferrer" }, "Open the post");
  const meta = [html("b", { class: post.verdict }, post.verdict), link, ...details.map((detail) => detail && html("bdi", {}, detail))];
  const sides = post.sides.map((fragments, index) => renderSide(fragments, post.pair.split("-")[index]));
  const findings = post.findings.map(([code, severity, message, count]) =>
    html("li", {}, html("b", severity === "note" ? {} : { class: severity }, code), html("bdi", {}, message), count > 1 && ` (${count} times)`),
  );
  return html(
    "article",
    {},
    html("div", { class: "meta" }, meta),
    post.sides.some(Boolean) && html("div", { class: "sides" }, sides),
    html("ul", {}, findings, post.more && html("li", {}, `and ${post.more} more`)),
  );
}

function drawPosts(groups) {
  const flag = byId("flag").value;
  const matches = data.posts.filter((post) => matchesFilters(post) && (!flag || post.flags.includes(flag)));
  if (flag) matches.sort((a, b) => (b.verdict === "fail") - (a.verdict === "fail") || a.score - b.score);
  const all = total(groups, getSelectedMetric());
  const order = flag ? "worst first" : "with the worst of each kind first";
  const note = `${matches.length < all ? `${formatNumber(matches.length)} of ` : ""}${formatPostCount(all)} ${describeMetric()}, ${order}.`;
  setContent("posts-note", matches.length ? note : "No flagged post in this report matches.");
  setContent("posts", matches.slice(0, postsShown).map(renderPost));
  byId("more").hidden = matches.length <= postsShown;
}

function setFilters(filters) {
  for (const [key, value] of Object.entries(filters)) byId(key).value = value;
  applyFilters();
}

function applyFilters() {
  const groups = data.groups.filter(matchesFilters);
  postsShown = POSTS_PER_PAGE;
  for (const draw of [drawTotals, drawScores, drawTrend, drawFlags, drawEngines, drawLanguages, drawPosts]) draw(groups);
}

for (const key of [...GROUP_FILTERS, "flag"]) {
  const names = key === "flag" ? getRaisedFlags(data.groups) : [...new Set(data.groups.map((group) => getLabel(group, key)))].sort();
  setContent(key, html("option", { value: "" }, "All"), names.map((name) => html("option", { value: name }, name)));
  byId(key).addEventListener("change", applyFilters);
}
byId("more").addEventListener("click", () => {
  postsShown += POSTS_PER_PAGE;
  drawPosts(data.groups.filter(matchesFilters));
});
addEventListener("resize", () => {
  drawScores(data.groups.filter(matchesFilters));
  drawTrend();
});
drawHeader();
applyFilters();
