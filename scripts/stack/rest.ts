const REQUEST_TIMEOUT_MS = 120_000;

export interface Reply<Body> {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;
  /** Parsed if the reply is JSON. Read int64 values from `text`. */
  readonly body: Body;
  readonly text: string;
}

/** Sends a string body as it is, and any other as JSON. */
export async function request<Body = unknown>(
  url: string,
  method: string,
  path: string,
  body?: unknown,
): Promise<Reply<Body>> {
  const response = await fetch(url + path, {
    method,
    headers: body === undefined ? {} : { 'content-type': 'application/json' },
    body: body === undefined || typeof body === 'string' ? body : JSON.stringify(body),
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  });
  const text = await response.text();
  const headers = Object.fromEntries(response.headers);
  const isJson = text !== '' && headers['content-type']?.includes('json');
  return { status: response.status, headers, body: isJson ? JSON.parse(text) : undefined, text };
}
