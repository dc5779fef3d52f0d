// A session's outline and its turn receipts; and the card that hands it on.

import { useAction, useCall } from '../api.js'
import { Address, Badge, Card, Facts, Failure, Loaded } from '../parts/ui.js'
import { tell } from '../state.js'
import { html, useState } from '../view.js'
import { compact, duration, moment, t } from '../words.js'

const [SHOWN, TURNS] = [12, 150]
const TONES = { pass: 'good', fail: 'bad', completed: 'good' }

/** @param {{session: any}} props */
export function Outline({ session }) {
  const [turns, setTurns] = useState(TURNS)
  const found = useCall('sessions/outline', { id: session.id, last_turns: turns })
  const line = (badge) => (one) =>
    html`<li>
      <div class="row nowrap">
        <span class="grow clamp long"><${Address} uri=${one.address}>${one.text}<//></span
        >${badge?.(one)}
      </div>
    </li>`
  const marked = (word) => html`<${Badge} tone=${TONES[word]}>${t(word.replace('_', ' '))}<//>`
  const exit = (one) =>
    html`<${Badge} tone=${TONES[one.check ?? one.outcome]}
      >${one.exit_code === null ? t(one.outcome) : t('exit {code}', { code: one.exit_code })}<//
    >`
  const said = (one) => one.evidence === 'claimed' && html`<${Badge}>${t('the model’s word')}<//>`
  return html`<${Loaded} of=${found}>
    ${({ goal, requirements, decisions, todos, files, commands, stopped, totals, receipts }) =>
      html` <${Facts} of=${[t('{n} turn|{n} turns', { n: totals.turns }), ...cost(totals)]} />
        ${
          totals.turns > turns &&
          html`<div class="row apart">
            <p class="muted">${t('The lists cover the last {n} turns.', { n: turns })}</p>
            <button onClick=${() => setTurns(totals.turns)}>${t('Show all')}</button>
          </div>`
        }
        <${Part} title=${t('Goal')} items=${goal ? [goal] : []} row=${line((one) => one.phase && marked(one.phase))} />
        <${Part} title=${t('Requirements, word for word')} items=${requirements} row=${line()} />
        <${Part} title=${t('Decisions')} items=${decisions} row=${line(said)} />
        <${Part} title=${t('Todos')} items=${todos} row=${line((one) => marked(one.status))} />
        <${Part} title=${t('Files')} items=${files} row=${line((one) => marked(one.edited ? 'edited' : 'read'))} />
        <${Part} title=${t('Commands')} items=${commands} row=${line(exit)} />
        <${Part}
          title=${t('Where it stopped')}
          items=${[stopped.request, stopped.reply].filter(Boolean)}
          row=${line(said)}
        />
        <${Part} title=${t('Turn receipts')} items=${receipts} row=${Receipt} />`}
  <//>`
}

const cost = (one) => [
  one.steps && t('{n} step|{n} steps', { n: one.steps }),
  one.tokens_in &&
    t('{read} tokens in, {written} out', { read: compact(one.tokens_in), written: compact(one.tokens_out) }),
  one.duration >= 1000 && duration(one.duration),
]

/** The latest of a long list, and the rest on request. */
function Part({ title, items, row }) {
  const [count, show] = useState(SHOWN)
  const more = html`<button class="link small" onClick=${() => show(count * 10)}>
    ${t('{n} earlier', { n: items.length - count })}
  </button>`
  return (
    items.length > 0 &&
    html`<${Card} title=${title} aside=${items.length > count && more}
      ><ul class="list lines">
        ${items.slice(-count).map(row)}
      </ul><//
    >`
  )
}

function Receipt(turn) {
  const { completed, pending, in_progress } = turn.todos ?? {}
  return html`<li>
    <div class="row nowrap">
      <span class="grow clamp"
        >${turn.number}. <${Address} uri=${turn.address}>${turn.request || moment(turn.began)}<//></span
      >
      <${Badge} tone=${TONES[turn.verdict]}>${t(turn.verdict)}<//>
    </div>
    <${Facts}
      of=${[
        t(turn.why),
        !['unknown', 'completed'].includes(turn.ending) && t(turn.ending.replace('_', ' ')),
        turn.todos && t('{done} of {all} todos', { done: completed, all: completed + pending + in_progress }),
        turn.goal?.phase && `${t('Goal')}: ${t(turn.goal.phase)}`,
        ...cost(turn),
      ]}
    />
  </li>`
}

/** @param {{session: any}} props */
export function Handoff({ session }) {
  const [found, action] = [useCall('handoff', { session: session.id }), useAction()]
  const copy = (text) => action.run(async () => (await navigator.clipboard.writeText(text), tell(t('Copied.'))))
  return html`<${Loaded} of=${found}>
    ${({ text, tokens }) =>
      html`<div class="row apart">
          <p class="muted">
            ${t('Paste this card into any agent to go on from here.')} ${t('{n} tokens', { n: tokens })}
          </p>
          <button onClick=${() => copy(text)}>${t('Copy')}</button>
        </div>
        <${Failure} error=${action.error} />
        <div class="code">${text}</div>`}
  <//>`
}
