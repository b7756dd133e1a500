// A tab whose user has been signed out goes to the sign-in form, and comes back here afterwards.
(() => {
  const plainFetch = window.fetch;
  window.fetch = async (...request) => {
    const response = await plainFetch(...request);
    if (response.status !== 401) return response;
    location.assign(`/login?next=${encodeURIComponent(location.pathname + location.search)}`);
    return new Promise(() => {}); // the page is going away, so nobody needs to hear of a failure
  };
})();
