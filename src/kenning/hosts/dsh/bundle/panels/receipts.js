// A receipt at the foot of each turn that did some work, or did not finish.

import { useRoute, useSettings } from './api.js'
import { h, nameOf, React, t } from './dsh.js'
import { counted, dotted, duration, tokens } from './format.js'
import { Badge, Facts } from './parts.js'

const TONES = { pass: 'good', fail: 'bad' }
const [LATEST, MOST] = [20, 5000]
const ARRIVAL_MS = 30_000 // For a turn's last records to reach the server.
/** @type {Map<string, any>} By conversation and the turn's end. DSH draws a turn anew whenever it scrolls into view. */
const settled = new Map()

/** @param {any} props DSH's, for a turn */
export function Receipt({ sessionId, turn: { start, end } }) {
  const [on, key] = [useSettings().turn_receipts, `${sessionId} ${end?.time}`]
  const seconds = Date.now() - end?.time < ARRIVAL_MS ? 1 : 0
  const route = on && end && !settled.has(key) ? 'sessions/turns' : null
  const turns =
    useRoute(route, { body: { id: nameOf(sessionId), limit: seconds ? LATEST : MOST }, seconds }).data?.turns ?? []
  // Kenning numbers only the turns that it holds, so they are matched by time.
  for (const one of turns) if (one.ending !== 'unknown') settled.set(`${sessionId} ${one.ended}`, one)
  const receipt = settled.get(key) ?? (seconds ? null : turns.find((one) => one.began === start?.time))
  if (!on || !receipt || (!receipt.tool_calls && !receipt.goal && receipt.ending === 'completed')) return null
  const { ending, goal, checks, edited, steps, tool_calls, tokens_in, tokens_out } = receipt
  const list = (items) =>
    items.length > 0 &&
    h(
      'ul',
      null,
      items.map((item, key) => h('li', { key }, item)),
    )
  const facts = {
    ending: t(`ending.${ending}`),
    goal: goal && dotted(goal.text, goal.phase && t(`phase.${goal.phase}`)),
    checks: list(checks.map((check) => h(Check, check))),
    edited: list(edited.map((path) => h('code', null, path))),
    cost: dotted(
      counted('steps', steps),
      counted('calls', tool_calls),
      t('tokens', { count: tokens(tokens_in + tokens_out) }),
      duration(receipt.ended - receipt.began),
    ),
  }
  return h(
    'details',
    { className: 'kn kn-receipt', 'aria-label': t('receipt') },
    h('summary', { className: 'kn-row' }, h(Verdict, receipt)),
    h(Facts, { facts }),
  )
}

/** @param {any} receipt */
export function Verdict({ verdict, reason, ending, todos }) {
  const all = todos && todos.pending + todos.in_progress + todos.completed
  const why = t(reason === 'unfinished' ? `ending.${ending}` : `reason.${reason}`)
  return h(
    React.Fragment,
    null,
    h(Badge, { tone: TONES[verdict] }, t(`verdict.${verdict}`)),
    h('span', { className: 'kn-note kn-grow' }, dotted(why, todos && t('todos', { done: todos.completed, all }))),
  )
}

/** @param {{text: string, check: string, exit_code: number | null}} check */
function Check({ text, check, exit_code: code }) {
  return h(
    'span',
    { className: 'kn-row' },
    h('code', null, text),
    h(Badge, { tone: TONES[check] }, dotted(t(`verdict.${check}`), code && t('exit', { code }))),
  )
}
