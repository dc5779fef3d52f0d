// Kenning's routes, as the panels read them.

import { React, t } from './dsh.js'

export const BASE = new URL('..', import.meta.url)
const PATIENCE_MS = 60_000
const SETTINGS_SECONDS = 30
/** As last read, so that a panel that is drawn anew does not flicker. */
let settings = {}
/** Told whenever a panel changed something, so that the others read again. */
const changes = new EventTarget()
/** @type {Map<string, Promise<object>>} Panels that read the same thing at once share the request. */
const underWay = new Map()

/** Neither the server nor DSH could be reached, as opposed to a request that was refused. */
export class Unreachable extends Error {}

/**
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export function post(path, body = {}) {
  const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) }
  return fetch(new URL(path, BASE), { ...request, signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((response) => response.json())
    .catch(() => Promise.reject(new Unreachable(t('silent'))))
}

/**
 * @param {string} path under `../proxy.js`
 * @param {object} [body]
 * @returns {Promise<any>}
 */
async function ask(path, body) {
  const { result, error } = await post(path, body)
  if (error) throw new (error.code === 'UNREACHABLE' ? Unreachable : Error)(error.message)
  return result
}

/**
 * @param {string} route one of the server's
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export const call = (route, body) => ask(`api/v1/kenning/${route}`, body)

/**
 * @param {string} [cwd]
 * @returns {Promise<import('../folder.js').Folder | null>}
 */
export const folderAt = (cwd = '') => ask(`folder?${new URLSearchParams({ cwd })}`)

function changed() {
  underWay.clear()
  changes.dispatchEvent(new Event('change'))
}

/** Start the server unless it runs. Reading never does, so `kenning stop` holds while the page is open. */
export const start = () =>
  ask('start')
    .then(() => changes.dispatchEvent(new Event('start')))
    .finally(changed)

/**
 * A route's answer. It is read again when `watch` or anything in memory changes, and every so often while the page
 * shows. The last answer stands until the next comes, and beside an error.
 * @param {string | null} route null reads nothing
 * @param {{body?: object, seconds?: number, watch?: any}} [options]
 * @returns {{data?: any, error?: Error}}
 */
export function useRoute(route, { body, seconds, watch } = {}) {
  const key = JSON.stringify([route, body])
  const [state, setState] = React.useState({})
  React.useEffect(() => {
    if (!route) return
    let [timer, latest] = [0, 0]
    async function read() {
      const mine = ++latest
      clearTimeout(timer)
      if (document.hidden) return
      const got = await shared(route, body, watch)
      if (mine !== latest) return
      setState((last) => ({ key, data: last.key === key ? last.data : undefined, ...got }))
      if (seconds) timer = setTimeout(read, 1000 * seconds)
    }
    const done = new AbortController()
    changes.addEventListener('change', read, done)
    document.addEventListener('visibilitychange', read, done)
    read()
    return () => {
      latest++
      clearTimeout(timer)
      done.abort()
    }
  }, [key, seconds, watch])
  return state.key === key ? state : {}
}

/**
 * @param {string} route
 * @param {object | undefined} body
 * @param {any} watch
 * @returns {Promise<{data?: any, error?: Error}>}
 */
function shared(route, body, watch) {
  const key = JSON.stringify([route, body, watch])
  if (!underWay.has(key)) {
    const got = call(route, body).then(
      (data) => ({ data }),
      (error) => ({ error }),
    )
    underWay.set(
      key,
      got.finally(() => underWay.delete(key)),
    )
  }
  return underWay.get(key)
}

/** @returns {Record<string, any>} each setting's value; none until they are read */
export function useSettings() {
  const { data } = useRoute('settings', { seconds: SETTINGS_SECONDS })
  if (data) settings = Object.fromEntries(Object.entries(data.fields).map(([name, { value }]) => [name, value]))
  return settings
}

/**
 * Something that the user sets off.
 * @returns {{run: (work: () => Promise<any>) => Promise<void>, busy: boolean, error?: Error}}
 */
export function useAction() {
  const [state, setState] = React.useState({ busy: false })
  React.useEffect(() => {
    if (!(state.error instanceof Unreachable)) return
    const done = new AbortController()
    changes.addEventListener('start', () => setState({ busy: false }), done)
    return () => done.abort()
  }, [state.error])

  async function run(work) {
    setState({ busy: true })
    try {
      await work()
      setState({ busy: false })
    } catch (error) {
      setState({ busy: false, error })
    }
    changed()
  }
  return { ...state, run }
}
