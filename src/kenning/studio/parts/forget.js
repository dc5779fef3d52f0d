// Forgetting, after a look at what would go.

import { call, useAction, useCall } from '../api.js'
import { tell } from '../state.js'
import { html, useState } from '../view.js'
import { t } from '../words.js'
import { Dialog, Failure, Loaded } from './ui.js'

const counts = (receipt) =>
  [
    receipt.projects && t('{n} project|{n} projects', { n: receipt.projects }),
    receipt.sessions && t('{n} session|{n} sessions', { n: receipt.sessions }),
    receipt.messages && t('{n} message|{n} messages', { n: receipt.messages }),
    receipt.files && t('{n} memory or file|{n} memories or files', { n: receipt.files }),
    receipt.directories && t('{n} folder|{n} folders', { n: receipt.directories }),
    receipt.versions && t('{n} version|{n} versions', { n: receipt.versions }),
    receipt.traces && t('{n} other trace|{n} other traces', { n: receipt.traces }),
  ]
    .filter(Boolean)
    .join(t(', '))

/** A home that is linked to a team server gets a second receipt, for what it stored before the link. */
function whole({ here = {}, ...receipt }) {
  for (const [name, value] of Object.entries(here)) {
    if (typeof value === 'number') receipt[name] += value
    else if (Array.isArray(value)) receipt[name] = [...new Set([...receipt[name], ...value])]
  }
  return receipt
}

/** @param {{what: object, then?: () => void, label?: string}} props `what` is as the route `forget` takes it */
export function Forget({ what, then, label = t('Forget…') }) {
  const [asking, ask] = useState(false)
  return html`<button class="danger" onClick=${() => ask(true)}>${label}</button>
    ${asking && html`<${Preview} what=${what} then=${then} close=${() => ask(false)} />`}`
}

function Preview({ what, then, close }) {
  const [preview, action] = [useCall('forget', { ...what, dry_run: true }), useAction()]
  const forget = async () => {
    tell(t('Forgot {what}.', { what: counts(whole(await call('forget', what))) }))
    close()
    then?.()
  }
  const list = (title, lines, kind) =>
    lines.length > 0 &&
    html`<div>
      <h3>${title}</h3>
      <ul class=${kind}>
        ${lines.map((one) => html`<li>${kind === 'muted' ? t(one) : one}</li>`)}
      </ul>
    </div>`
  return html`<${Dialog} title=${t('Forget this for good?')} close=${close}>
    <${Loaded} of=${{ ...preview, data: preview.data && whole(preview.data) }}>
      ${(receipt) =>
        html` <p>
            ${receipt.found ? t('This deletes {what}. It cannot be undone.', { what: counts(receipt) }) : t('Nothing stored matches.')}
          </p>
          ${list(t('What goes'), receipt.excerpts, 'excerpts')} ${list(t('Notes'), receipt.notes, 'muted')}
          ${list(t('Out of reach'), receipt.out_of_reach, 'muted')}
          <${Failure} error=${action.error} />
          <div class="row end">
            <button onClick=${close}>${t('Cancel')}</button>
            <button
              class="danger primary"
              disabled=${!receipt.found || action.busy}
              onClick=${() => action.run(forget)}
            >
              ${t('Forget')}
            </button>
          </div>`}
    <//>
  <//>`
}
