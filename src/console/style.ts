export const STYLE = `
:root { color-scheme: light dark; --page: #f3f5f8; --card: #fff; --ink: #17212e; --soft: #5a6779; --line: #dde3ea;
  --accent: #1668c7; --good: #14784a; --warn: #9a5b00; --bad: #c02b2b; }
@media (prefers-color-scheme: dark) {
  :root { --page: #10151c; --card: #19212b; --ink: #e6ecf3; --soft: #96a4b6; --line: #2b3644;
    --accent: #62a8f5; --good: #52cf92; --warn: #edb155; --bad: #f58585; }
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { margin: 0; background: var(--page); color: var(--ink); font: 14px/1.45 system-ui, sans-serif; }
header { display: flex; align-items: center; gap: 20px; padding: 12px max(20px, 50% - 580px); background: #12263d; color: #fff; }
header a { color: #cfe0f5; text-decoration: none; }
header a:hover { color: #fff; }
h1 { margin: 0 auto 0 0; font-size: 19px; letter-spacing: .02em; }
h2 { margin: 24px 0 10px; font-size: 15px; }
h3 { margin: 0; font-size: 16px; overflow-wrap: anywhere; }
main { max-width: 1200px; margin: auto; padding: 20px; }
.card { margin-bottom: 12px; padding: 14px 18px; border: 1px solid var(--line); border-radius: 10px; background: var(--card); min-width: 0; }
.row { display: flex; flex-wrap: wrap; align-items: center; gap: 10px; }
.push { margin-left: auto; }
.soft, small, figcaption { color: var(--soft); }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 0 12px; }
:where(.tiles b) { display: block; color: var(--ink); font-size: 24px; }
.split { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); gap: 12px 28px; margin-top: 12px; align-items: start; }
.charts { display: grid; grid-template-columns: 1fr 1fr; gap: 20px; }
figure { margin: 0; }
figcaption { display: flex; justify-content: space-between; font-size: 12px; }
figcaption b { color: var(--ink); font-size: 14px; }
svg { display: block; width: 100%; height: 56px; border-bottom: 1px solid var(--line); color: var(--accent); overflow: visible; }
polyline { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round; vector-effect: non-scaling-stroke; }
polygon { fill: currentColor; opacity: .12; }
.badge { padding: 1px 9px; border-radius: 99px; color: var(--soft); font-size: 12px; font-weight: 600;
  background: color-mix(in srgb, currentColor 13%, transparent); }
.running, .working { color: var(--good); }
.stalled, .restarting { color: var(--warn); }
.failed, .error { color: var(--bad); }
pre { margin: 10px 0 0; padding: 10px 12px; max-height: 260px; overflow: auto; border-radius: 6px; font: 12px/1.5 ui-monospace, monospace;
  white-space: pre-wrap; overflow-wrap: anywhere; background: color-mix(in srgb, currentColor 7%, transparent); }
.bar { display: grid; grid-template-columns: 1fr 1.3fr 1.3fr; gap: 10px; align-items: center; margin-top: 6px; overflow-wrap: anywhere; }
progress { width: 100%; height: 8px; appearance: none; border: 0; border-radius: 4px; overflow: hidden; background: var(--line); }
progress::-webkit-progress-bar { background: var(--line); }
progress::-webkit-progress-value { background: var(--accent); }
progress::-moz-progress-bar { background: var(--accent); }
button, input, select, textarea { padding: 5px 12px; border: 1px solid var(--line); border-radius: 6px; background: var(--card); color: inherit; font: inherit; }
button { cursor: pointer; }
button:hover { border-color: var(--accent); }
button:disabled { opacity: .5; cursor: default; }
.primary { background: var(--accent); border-color: var(--accent); color: var(--card); }
fieldset { margin: 0; padding: 0; border: 0; min-width: 0; }
fieldset:not(:has(.field:not([hidden]))) { display: none; }
legend { padding: 10px 0 0; color: var(--soft); font-size: 12px; letter-spacing: .06em; text-transform: uppercase; }
.field { display: grid; gap: 2px; margin: 8px 0 12px; }
.field label { font-weight: 600; }
.field > input, .field > select { width: 100%; }
[aria-invalid=true] { border-color: var(--bad); }
.sticky { position: sticky; top: 12px; max-height: 95vh; overflow: auto; }
`;
