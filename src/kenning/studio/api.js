// Calls to the server, and the hooks that pages make them with.

import { amend, place, refresh, state, update } from './state.js'
import { useLayoutEffect, useRef, useState } from './view.js'
import { t } from './words.js'

const PASS = 'kenning.pass'
const RETRY_MS = 2000

/**
 * @param {string} route
 * @param {object | FormData} [body]
 * @returns {Promise<any>}
 */
export async function call(route, body = {}) {
  const pass = !state.embedded && route !== 'studio/enter' && localStorage.getItem(PASS)
  const isForm = body instanceof FormData
  const headers = { ...(pass && { 'x-api-key': pass }), ...(!isForm && { 'content-type': 'application/json' }) }
  const request = { method: 'POST', headers, body: isForm ? body : JSON.stringify(body) }
  const response = await fetch(`../api/v1/kenning/${route}`, request).catch(() => undefined)
  const answer = await response?.json().catch(() => undefined)
  const trouble = response?.status === 401 ? 'expired' : !answer || response.status === 502 ? 'down' : ''
  if (route !== 'studio/enter' && trouble !== state.trouble) update({ trouble, epoch: state.epoch + !trouble })
  if (answer?.status === 'ok') return answer.result
  const words = { expired: t('This link has expired.'), down: t('Kenning is not answering.') }
  throw Object.assign(new Error(words[trouble] ?? answer.error?.message ?? answer.error), { trouble })
}

/** Trade the address's one-time code for a pass. If it was used, the pass that it was used for may still hold. */
export async function enter() {
  const { code, project } = place().query
  if (!code) return
  await call('studio/enter', { code }).then(
    (pass) => localStorage.setItem(PASS, pass),
    () => {},
  )
  amend({ code: '', project: '' })
  update({ project: project ?? '', epoch: state.epoch + 1 })
}

/**
 * Read a route, again whenever the request changes. The last answer stays until the next one comes.
 * @param {string | false} route false for none
 * @param {object} [body]
 * @param {{delay?: number, every?: number}} [timing] in milliseconds
 * @returns {{data: any, error?: Error, busy: boolean, retry: () => void}}
 */
export function useCall(route, body = {}, { delay = 0, every = 0 } = {}) {
  const [found, setFound] = useState({})
  const [round, setRound] = useState(0)
  const request = JSON.stringify([route, body])
  const retry = () => setRound((n) => n + 1)
  useLayoutEffect(() => {
    if (!route) return setFound({})
    let wanted = true
    const read = async () => {
      const next = await call(route, body).then(
        (data) => ({ data }),
        (error) => ({ error }),
      )
      if (!wanted) return
      // While the server is away, what was on the page stays there.
      setFound((last) => (next.error?.trouble && last.request === request && last.data ? last : { ...next, request }))
      if (every) timer = setTimeout(retry, every)
    }
    let timer = setTimeout(read, delay)
    return () => ((wanted = false), clearTimeout(timer))
  }, [request, state.epoch, round, every])
  return { ...found, busy: Boolean(route) && found.request !== request, retry }
}

/**
 * For a change. `run` does the work, once at a time, and then has the page read again.
 * @returns {{run: (work: () => Promise<unknown>) => Promise<void>, busy: boolean, error?: Error}}
 */
export function useAction() {
  const [status, setStatus] = useState({ busy: false })
  const running = useRef(false)
  const run = async (work) => {
    if (running.current) return
    running.current = true
    setStatus({ busy: true })
    const error = await work().then(refresh, (failure) => failure)
    running.current = false
    setStatus({ busy: false, error })
  }
  return { ...status, run }
}

/**
 * State that outlives a reload and a visit to another page, and ends with the tab. Null is no draft.
 * @param {string} name
 * @returns {[any, (value: any) => void]}
 */
export function useDraft(name) {
  const [key, [, redraw]] = [`kenning.draft ${name}`, useState(0)]
  const set = (value) => {
    value === null ? sessionStorage.removeItem(key) : sessionStorage.setItem(key, JSON.stringify(value))
    redraw((n) => n + 1)
  }
  return [JSON.parse(sessionStorage.getItem(key)), set]
}

/**
 * Wait for a job, and give its summary.
 * @param {number} id
 * @returns {Promise<any>}
 */
export async function finished(id) {
  for (;;) {
    const job = await call('job', { id, seconds: 5 })
    if (job.status === 'completed') return job
    if (['failed', 'cancelled'].includes(job.status)) throw new Error(job.error || t('It was cancelled.'))
  }
}

setInterval(() => state.trouble === 'down' && call('projects').catch(() => {}), RETRY_MS)
addEventListener('storage', ({ key }) => key === PASS && refresh()) // A new link was opened in another tab.
