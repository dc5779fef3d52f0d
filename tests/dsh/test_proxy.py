"""Kenning's route on DSH's address: who gets through it, and to what."""

import json
from http.client import HTTPConnection
from urllib.parse import urljoin, urlsplit

from support import kenning, until, web

FROM_ELSEWHERE = """async (base) => {
  const post = { method: 'POST', mode: 'no-cors', credentials: 'include', body: '{"text": "Planted."}' }
  await fetch(`${base}api/v1/kenning/remember`, post).catch(() => {})
  const script = Object.assign(document.createElement('script'), { src: `${base}panels/words.js` })
  const loaded = new Promise((done) => Object.assign(script, { onload: () => done(true), onerror: () => done(false) }))
  document.head.append(script)
  const read = fetch(`${base}studio/`, { credentials: 'include' }).then(() => true, () => false)
  return [await loaded, await read]
}"""


def test_only_dshs_own_page_gets_through_and_only_to_kennings_routes(dsh, home, open_web):
    dsh.set_up("web")
    page = open_web()
    cookie = "; ".join(f"{one['name']}={one['value']}" for one in page.context.cookies())

    def ask(path, body=None, **headers):
        connection = HTTPConnection(urlsplit(page.url).netloc)
        headers = {"cookie": cookie} | {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", f"/kenning/{path}", body and json.dumps(body), headers)
        response = connection.getresponse()
        said = f"{response.headers}{response.read().decode()}"
        connection.close()
        assert home.ensure_key() not in said
        return response.status, said

    note = ("api/v1/kenning/remember", {"text": "Backups run on Sundays."})
    until(lambda: ask("api/v1/kenning/status", {"quickly": True})[0] == 200)
    assert ask(*note, cookie="")[0] == ask("studio/", cookie="")[0] == ask("panels/api.js", cookie="")[0] == 401
    assert ask(*note, origin="http://127.0.0.1:1")[0] == ask("studio/", sec_fetch_site="same-site")[0] == 403
    for path in (
        *("api/v1/sessions", "api/v1/admin/accounts", "mcp", "health", "panels/../install.json", "panels/nothing.js"),
        *("studio/../api/v1/sessions", "api/v1/kenning/%2e%2e/sessions", "api/v1/kenning/..%2Fsessions"),
    ):
        status, said = ask(path)
        assert (status, "DSH forwards only" in said) == (404, True), path
    with web({"/": "<p>Another program's page"}) as (address, _):
        (other := page.context.new_page()).goto(address)
        assert other.evaluate(FROM_ELSEWHERE, urljoin(page.url, "/kenning/")) == [False, False]
    assert ask(*note)[0] == 200
    found = kenning("recall", "--all", "planted backups")
    assert ("Sundays" in found, "Planted" in found) == (True, False)

    kenning("stop")
    status, said = ask(*note)
    assert (status, "Memory is unavailable: its server is not running." in said) == (502, True)
    assert (ask("start", {"now": True})[0], ask(*note)[0]) == (200, 200)
