const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  'img-src data:',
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
<link rel="stylesheet" href="/console/style.css">
<script type="module" src="/console/main.js"></script>
<body><noscript>The console needs JavaScript.</noscript></body>
</html>
`;
