import { createHash } from 'node:crypto';

const STYLE = `
:root { color-scheme: light dark; --page: #f3f5f8; --card: #fff; --ink: #17212e; --soft: #5a6779; --line: #dde3ea;
  --accent: #1668c7; --good: #14784a; --warn: #9a5b00; --bad: #c02b2b; --lag: #7a4fc9; }
@media (prefers-color-scheme: dark) {
  :root { --page: #10151c; --card: #19212b; --ink: #e6ecf3; --soft: #96a4b6; --line: #2b3644;
    --accent: #62a8f5; --good: #52cf92; --warn: #edb155; --bad: #f58585; --lag: #b49af5; }
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { margin: 0; background: var(--page); color: var(--ink); font: 14px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums; }
a { color: var(--accent); }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 1px; }

header { display: flex; flex-wrap: wrap; align-items: center; gap: 6px 20px; padding: 10px max(20px, 50% - 580px); background: #12263d; color: #fff; }
h1 { display: flex; align-items: center; gap: 10px; margin: 0 auto 0 0; font-size: 19px; line-height: 32px; letter-spacing: .01em; }
h1 svg { width: 24px; fill: none; stroke: #62b6f5; stroke-width: 2.4; stroke-linecap: round; }
nav { display: flex; gap: 4px; }
nav a, nav button { padding: 5px 12px; border: 0; border-radius: 6px; background: none; color: #cfe0f5; text-decoration: none; white-space: nowrap; }
nav :is(:hover, [aria-current=true]) { background: #ffffff1f; color: #fff; }

main { max-width: 1200px; margin: auto; padding: 20px; }
h2 { margin: 16px 0 8px; color: var(--soft); font-size: 12px; letter-spacing: .06em; text-transform: uppercase; }
h3 { margin: 0; font-size: 16px; overflow-wrap: anywhere; }
.card { min-width: 0; margin-bottom: 12px; padding: 14px 18px; border: 1px solid var(--line); border-radius: 10px; background: var(--card); box-shadow: 0 1px 2px #0000000a; }
.row { display: flex; flex-wrap: wrap; align-items: center; gap: 4px 10px; overflow-wrap: anywhere; }
.push { margin-left: auto; }
.soft, small, figcaption { color: var(--soft); }
.tiles { display: grid; grid-template-columns: repeat(4, 1fr); gap: 0 12px; }
:where(.tiles b) { display: block; color: var(--ink); font-size: 26px; line-height: 1.3; }
.split { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); gap: 12px 32px; margin-top: 10px; align-items: start; }
.workers { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(300px, 100%), 1fr)); gap: 0 12px; }
.chips { gap: 6px; margin-top: 8px; }
.empty { padding: 24px 18px 36px; text-align: center; }
.notices { position: sticky; top: 8px; z-index: 1; }
.notices pre { margin: 0 0 12px; border: 1px solid; background: color-mix(in srgb, currentColor 9%, var(--card)); }
[aria-busy=true] { opacity: .5; }

article.card { border-left: 4px solid var(--soft); }
article.card[data-condition=running] { border-left-color: var(--good); }
article.card:is([data-condition=stalled], [data-condition=restarting]) { border-left-color: var(--warn); }
article.card[data-condition=failed] { border-left-color: var(--bad); }
.task + .task { margin-top: 8px; }
.charts { display: grid; grid-template-columns: 1fr 1fr; gap: 20px; }
figure { min-width: 0; margin: 0; color: var(--accent); }
figure + figure { color: var(--lag); }
figcaption { display: flex; align-items: baseline; justify-content: space-between; gap: 8px; font-size: 12px; }
figcaption b { color: var(--ink); font-size: 14px; white-space: nowrap; }
figure svg { display: block; width: 100%; height: 48px; margin: 6px 0 2px; border-top: 1px dashed var(--line); border-bottom: 1px solid var(--line); overflow: visible; }
figure small { display: flex; justify-content: space-between; gap: 8px; font-size: 11px; }
polyline { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round; vector-effect: non-scaling-stroke; }
polygon { fill: currentColor; opacity: .12; }
.badge { padding: 1px 9px; border-radius: 99px; color: var(--soft); font-size: 12px; font-weight: 600;
  background: color-mix(in srgb, currentColor 13%, transparent); }
.running, .working { color: var(--good); }
.stalled, .restarting { color: var(--warn); }
.failed, .error { color: var(--bad); }
pre { margin: 8px 0 0; padding: 10px 12px; max-height: 260px; overflow: auto; border-radius: 6px; font: 12px/1.5 ui-monospace, monospace;
  white-space: pre-wrap; overflow-wrap: anywhere; background: color-mix(in srgb, currentColor 7%, transparent); }
.bar { display: grid; grid-template-columns: 1fr 1.2fr 1.4fr; gap: 0 12px; align-items: center; margin-top: 5px; font-size: 13px; overflow-wrap: anywhere; }
progress { width: 100%; height: 8px; appearance: none; border: 0; border-radius: 4px; overflow: hidden; background: var(--line); color: var(--accent); }
progress[value="1"] { color: var(--good); }
progress::-webkit-progress-bar { background: var(--line); }
progress:indeterminate::-webkit-progress-bar { background: repeating-linear-gradient(-45deg, currentColor 0 4px, var(--line) 4px 9px); }
progress::-webkit-progress-value { background: currentColor; }
progress::-moz-progress-bar { background: currentColor; }

button, input, select, textarea { padding: 5px 12px; border: 1px solid var(--line); border-radius: 6px; background: var(--card); color: inherit; font: inherit; }
button { cursor: pointer; }
button:hover { border-color: var(--accent); }
button:disabled { opacity: .5; cursor: default; }
.primary { background: var(--accent); border-color: var(--accent); color: var(--card); font-weight: 600; }
.buttons { display: flex; gap: 8px; }
.sign-in { max-width: 380px; margin: 10vh auto 0; padding: 24px; }
.sign-in button { width: 100%; }
fieldset { min-width: 0; margin: 0; padding: 0; border: 0; }
fieldset:not(:has(.field:not([hidden]))) { display: none; }
legend { width: 100%; padding: 12px 0 4px; border-bottom: 1px solid var(--line); color: var(--soft); font-size: 12px; font-weight: 600; letter-spacing: .06em; text-transform: uppercase; }
.field { display: grid; gap: 3px; margin: 10px 0 12px; overflow-wrap: anywhere; }
.field label { font-weight: 600; }
.field > :is(input, select, textarea) { width: 100%; min-width: 0; }
.field .error { font-size: 13px; }
.field .error:empty { display: none; }
[aria-invalid=true] { border-color: var(--bad); }
.form { gap: 0 12px; }
.sticky { position: sticky; top: 12px; max-height: 95vh; overflow: auto; }
.outcome { display: flex; align-items: baseline; gap: 12px; overflow-wrap: anywhere; }
.outcome .buttons { flex: none; }
.sample { margin-top: 14px; padding-top: 10px; border-top: 1px solid var(--line); overflow-wrap: anywhere; }
.sample dl { display: grid; grid-template-columns: auto minmax(0, 1fr); gap: 6px 12px; margin: 6px 0 0; align-items: baseline; }
.sample dt { color: var(--soft); font-size: 12px; }
.sample :is(dd, pre) { margin: 0; }
summary { padding: 3px 0; color: var(--soft); font-size: 12px; cursor: pointer; }

@media (max-width: 640px) {
  header, main { padding-inline: 12px; }
  nav a, nav button { padding-inline: 8px; }
  .card { padding-inline: 14px; }
  .tiles { grid-template-columns: 1fr 1fr; }
  .bar { grid-template-columns: 1fr auto; margin-top: 8px; }
  .bar progress { grid-area: 2 / 1 / 3 / 3; }
  article > .row { display: grid; grid-template-columns: 1fr auto; }
  article > .row > .badge { justify-self: end; }
  .kind { font-size: 12px; }
  .buttons button { padding-inline: 8px; }
  .charts { grid-template-columns: 1fr; gap: 8px; }
  figure svg { height: 32px; }
}
`;

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "connect-src 'self'",
  'img-src data:',
  `style-src 'sha256-${createHash('sha256').update(STYLE).digest('base64')}'`,
  "base-uri 'none'",
  "form-action 'none'",
].join('; ');

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="#2f8be6" stroke-width="3">
<path d="M2 5q5-5 10 0t10 0M2 12q5-5 10 0t10 0M2 19q5-5 10 0t10 0"/></svg>`;

export const PAGE = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Penstock</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(ICON)}">
<style>${STYLE}</style>
<script type="module" src="/console/main.js"></script>
<body><noscript>The console needs JavaScript.</noscript></body>
</html>
`;
