import assert from 'node:assert/strict';
import { join } from 'node:path';
import axe from 'axe-core';
import { chromium } from 'playwright-core';
import { chromiumPath } from '#scripts/stack/chromium.js';

export const MARKUP = '<img src=x onerror=alert(1)>';

const DESKTOP = { width: 1280, height: 800 };
const PHONE = { width: 360, height: 700 };
const SCREENSHOTS = process.env.PENSTOCK_TEST_SCREENSHOTS;

async function accessibilityFaults(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate('axe.run()');
  return violations.flatMap(({ id, nodes }) =>
    nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`),
  );
}

/** A page must pass axe in light on a desktop and in dark on a phone, fit the phone, and have buttons for fingers. */
async function checkLooks(page, name) {
  for (const [size, colorScheme] of [
    [PHONE, 'dark'],
    [DESKTOP, 'light'],
  ]) {
    await page.setViewportSize(size);
    await page.emulateMedia({ colorScheme });
    assert.deepEqual(await accessibilityFaults(page), [], `${name} in ${colorScheme}`);
    if (SCREENSHOTS) await page.screenshot({ path: join(SCREENSHOTS, `${name}-${colorScheme}.png`), fullPage: true });
    assert.equal(await page.evaluate('document.documentElement.scrollWidth'), size.width, `the width of ${name}`);
    if (size !== PHONE) continue;
    const heights = await page.locator('button:visible').evaluateAll((all) => all.map((one) => one.offsetHeight));
    assert.deepEqual(
      heights.filter((height) => height < 44),
      [],
      `the buttons of ${name}`,
    );
  }
}

/** Opens a worker's console. The test fails if the page throws, breaks its own policy or loads from elsewhere. */
export async function openConsole(t, url, options = {}) {
  const browser = await chromium.launch({ executablePath: await chromiumPath() });
  const page = await browser.newPage({ viewport: DESKTOP, ...options });
  page.setDefaultTimeout(30_000);
  const surprises = [];
  page.on('pageerror', (error) => surprises.push(error.stack));
  page.on('console', (line) => /Content.Security.Policy/.test(line.text()) && surprises.push(line.text()));
  page.on('request', (request) => request.url().startsWith(url) || surprises.push(request.url()));
  t.after(async () => {
    if (t.passed === false) t.diagnostic(await page.locator('body').innerText());
    await browser.close();
    assert.deepEqual(surprises, []);
  });
  await page.goto(`${url}/console`);

  const button = (name, within = page) => within.getByRole('button', { name, exact: true });
  const field = (label) => page.getByLabel(label, { exact: true });
  return {
    page,
    button,
    field,
    card: (name) => page.getByRole('region', { name, exact: true }),
    press: (name) => button(name).click(),
    confirm: (name) => button(name, page.getByRole('dialog')).click(),
    follow: (name) => page.getByRole('link', { name, exact: true }).first().click(),
    sees: (text, within = page) => within.getByText(text).first().waitFor(),
    seesNo: (text) => page.getByText(text).first().waitFor({ state: 'detached' }),
    /** Types a value and leaves the field, which has the config checked. */
    async enter(label, value) {
      await field(label).fill(value);
      await field(label).blur();
    },
    focusedText: () => page.evaluate('document.activeElement.textContent'),
    checkLooks: (name) => checkLooks(page, name),
  };
}
