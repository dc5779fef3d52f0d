// A session's commits, and the memories that each one wrote.

import { call, useAction, useCall } from '../api.js'
import { Badge, Card, Dialog, Empty, Facts, Failure, Loaded } from '../parts/ui.js'
import { href, tell } from '../state.js'
import { html, useState } from '../view.js'
import { moment, t } from '../words.js'
import { changes } from './memory.js'

const TONES = { kept: 'good', failed: 'bad', waiting: 'warn' }
const states = () => ({
  held: t('imported, not distilled'),
  waiting: t('waiting for a model'),
  running: t('distilling'),
  kept: t('distilled'),
  nothing: t('nothing worth keeping'),
  failed: t('failed'),
  undone: t('undone'),
})

/** @param {{session: any}} props */
export function Commits({ session }) {
  const [found, action] = [useCall('commits', { session: session.id, limit: 100 }, { every: 3000 }), useAction()]
  const [doomed, ask] = useState(null)
  const commitNow = async () =>
    (await call('commit', { session: session.id })).length || tell(t('No turns are pending.'))
  const change = (one) =>
    html`<li>
      <a href=${href('memories', one.uri)}>
        <span class="clamp">${one.text}</span><${Facts} of=${[changes()[one.action], one.undone && t('undone')]} />
      </a>
    </li>`
  const commit = (one) =>
    html`<${Card} key=${one.id}>
      <div class="row">
        <${Badge} tone=${TONES[one.state]}>${states()[one.state]}<//>
        <div class="grow">
          <${Facts}
            of=${[moment(one.time), t('{n} message|{n} messages', { n: one.messages }), one.tokens && t('{n} tokens', { n: one.tokens })]}
          />
        </div>
        ${one.state === 'failed' && html`<button onClick=${() => action.run(() => call('distil/retry', { id: one.id }))}>${t('Try again')}</button>`}
        ${one.state === 'kept' && html`<button onClick=${() => ask(one.id)}>${t('Undo')}</button>`}
      </div>
      ${one.reason && html`<p class="muted">${t(one.reason)}</p>`}
      ${
        one.changes.length > 0 &&
        html`<ul class="list">
          ${one.changes.map(change)}
        </ul>`
      }
    <//>`
  return html`<div class="row apart">
      <p class="muted">${t('A commit closes a run of turns, for a model to distil memories from.')}</p>
      <button disabled=${action.busy} onClick=${() => action.run(commitNow)}>${t('Commit now')}</button>
    </div>
    <${Failure} error=${action.error} />
    <${Loaded} of=${found}>${(all) => (all.length ? all.map(commit) : html`<${Empty}>${t('No commits yet.')}<//>`)}<//>
    ${
      doomed &&
      html`<${Dialog} title=${t('Undo')} close=${() => ask(null)}>
        <p>
          ${t('The memories that this commit added are removed, and those that it changed go back. The conversation stays.')}
        </p>
        <div class="row end">
          <button onClick=${() => ask(null)}>${t('Cancel')}</button>
          <button
            class="danger primary"
            onClick=${() => (ask(null), action.run(() => call('commit/undo', { id: doomed })))}
          >
            ${t('Undo the commit')}
          </button>
        </div>
      <//>`
    }`
}
