// Call a server through types generated into schema.d.ts, and print what it answered. There are no casts.
import createClient from "openapi-fetch";
import type { components, paths } from "./schema.js";

declare const process: { argv: string[] };

// The second type argument picks JSON among the formats that a route offers.
const client = createClient<paths, `application/${string}json`>({
  baseUrl: process.argv[2],
  headers: { Authorization: "Bearer w" },
});

function answer<Data>(result: { data?: Data; error?: components["schemas"]["Problem"] }): Data {
  if (result.data === undefined) throw new Error(result.error?.detail);
  return result.data;
}

const line = { x: [1, 2, 3, 4], y: [2, 4, 6, 9] };
const model = answer(
  await client.POST("/v1/models", { body: { name: "typed", family: "ols", formula: "y ~ x", data: line } }),
);
answer(await client.PUT("/v1/datasets/{name}", { params: { path: { name: "rows" } }, body: { data: { x: [5, 6] } } }));

const params = { path: { ref: "typed" } };
const tables: components["schemas"]["PredictRequest"]["data"][] = [
  [{ x: 5, note: "text" }, { x: 6, note: null }],
  { x: [5, 6] },
  { columns: ["x"], data: [[5], [6]] },
  "rows",
];
const predictions = [];
for (const data of tables) {
  predictions.push(answer(await client.POST("/v1/models/{ref}/predict", { params, body: { data } })).predictions);
}

const exported = answer(await client.GET("/v1/models/{ref}/export", { params }));
answer(await client.POST("/v1/models/import", { params: { query: { name: "copy" } }, body: exported }));
const copy = { path: { ref: "copy" } };
const copied = await client.POST("/v1/models/{ref}/predict", { params: copy, body: { data: "rows" } });
predictions.push(answer(copied).predictions);

const returns = { A: [0.02, -0.04, 0.06, 0.02], M: [0.01, -0.02, 0.03, 0.01] };
const risk = answer(
  await client.POST("/v1/capm/betas", { body: { returns, market: "M", window: "all", risk_free_rate: 0 } }),
);

const refused = await client.POST("/v1/models", {
  // @ts-expect-error: the types know the families
  body: { name: "typed", family: "unheard_of", formula: "y ~ x", data: line },
});

// These two routes may also answer with a job.
if (!("coefficients" in model && "betas" in risk)) throw new Error("No job was asked for.");

console.log(
  JSON.stringify({
    estimates: model.coefficients.map((row) => row.estimate),
    predictions,
    beta: risk.betas[0].beta,
    refusal: refused.error?.code,
  }),
);
