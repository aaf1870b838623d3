/** What has been typed or marked, and not yet saved. It waits in the browser, so no reload or full disk loses it. */
export const drafts = {
  get: (key) => JSON.parse(localStorage.getItem(`prego ${key}`)),
  set: (key, value) => localStorage.setItem(`prego ${key}`, JSON.stringify(value)),
  drop: (key) => localStorage.removeItem(`prego ${key}`),
};
