// Kenning's routes, as the panels read them.

import { React, t } from './dsh.js'

export const BASE = new URL('..', import.meta.url)
const PATIENCE_MS = 30_000
/** Told whenever a panel changed something, so that the others read again. */
const changes = new EventTarget()

/** Neither the server nor DSH could be reached, as opposed to a request that was refused. */
export class Unreachable extends Error {}

/**
 * @param {string | URL} path
 * @param {object} [body] makes it a POST
 * @returns {Promise<any>}
 */
export async function request(path, body) {
  const post = body && { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) }
  const answer = await fetch(new URL(path, BASE), { ...post, signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((response) => response.json())
    .catch(() => ({ error: { code: 'UNREACHABLE', message: t('silent') } }))
  if (!answer.error) return answer.result
  throw new (answer.error.code === 'UNREACHABLE' ? Unreachable : Error)(answer.error.message)
}

/**
 * @param {string} route
 * @param {object} [body] makes it a POST
 * @returns {Promise<any>}
 */
export const call = (route, body) => request(`api/v1/kenning/${route}`, body)

export const changed = () => void changes.dispatchEvent(new Event('change'))

/** Start the server unless it runs. Reading never does, so `kenning stop` holds while the page is open. */
export const start = () => request('start', {}).finally(changed)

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
      const got = await call(route, body).then(
        (data) => ({ data }),
        (error) => ({ error }),
      )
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
 * Something that the user sets off.
 * @returns {{run: (work: () => Promise<any>) => Promise<void>, busy: boolean, error?: Error}}
 */
export function useAction() {
  const [state, setState] = React.useState({ busy: false })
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
