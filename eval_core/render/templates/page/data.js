// The list's short rows are read at once, and the cases themselves when one is first needed.

const { rows, groups, origin, reasons } = JSON.parse(byId("index").textContent);
rows.forEach((row, place) => Object.assign(row, { place, tags: row.tags ?? [] }));

let details;
const detailsOf = (row) => (details ??= JSON.parse(byId("details").textContent))[row.place];
