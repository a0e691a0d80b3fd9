// Creates a container in Azurite, which starts with none: create-container.js URL_OF_CONTAINER

const { createHmac } = require("node:crypto");
const { setTimeout: sleep } = require("node:timers/promises");

const ATTEMPTS = 240;
const ALREADY_EXISTS = 409;

const url = new URL(process.argv[2]);
const [account, key] = process.env.AZURITE_ACCOUNTS.split(":");

function create() {
  const headers = { "x-ms-date": new Date().toUTCString(), "x-ms-version": "2021-08-06" };
  // Shared Key signs eleven standard headers, which are all empty here.
  const signed = [
    "PUT",
    ...Array(11).fill(""),
    ...Object.entries(headers).map(([name, value]) => `${name}:${value}`),
    `/${account}${url.pathname}`,
    "restype:container",
  ];
  const signature = createHmac("sha256", Buffer.from(key, "base64")).update(signed.join("\n"));
  headers.authorization = `SharedKey ${account}:${signature.digest("base64")}`;
  return fetch(`${url}?restype=container`, { method: "PUT", headers });
}

async function main() {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const response = await create().catch(() => null);
    if (response?.ok || response?.status === ALREADY_EXISTS) return;
    if (response) throw new Error(`Azurite answered ${response.status}: ${await response.text()}`);
    await sleep(500);
  }
  throw new Error(`nothing listens at ${url.origin}`);
}

main();
