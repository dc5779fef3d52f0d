// A session's delivery receipt, against the repository as it is now.

import { useCall } from '../api.js'
import { save } from '../parts/save.js'
import { Address, Badge, Card, Choice, Facts, Loaded } from '../parts/ui.js'
import { html, useState } from '../view.js'
import { moment, number, t } from '../words.js'

const SHOWN = 15
const PROSE = ['text', 'reason', 'lines']
const groups = () => ({
  verified: [t('Verified'), t('There is evidence, good or bad.')],
  local: [t('Local only'), t('Nobody else has this yet.')],
  unverified: [t('Unverified'), t('Nothing shows this.')],
})

/** @param {{session: any}} props */
export function Receipt({ session }) {
  const [[worktree, choose], [asks, setAsks]] = [useState(null), useState(false)]
  const found = useCall('receipt', { session: session.id, worktree, ask_remote: asks })
  return html`<${Loaded} of=${found}>
    ${({ words, markdown, worktrees, ...receipt }) =>
      html`<div class="row apart">
          <${Facts}
            of=${[
              worktrees.length > 1
                ? html`<${Choice}
                    label=${t('Worktree')}
                    value=${worktree ?? worktrees[0]}
                    options=${Object.fromEntries(worktrees.map((one) => [one, one]))}
                    onChange=${choose}
                  />`
                : receipt.folder,
              receipt.branch && html`<code>${receipt.branch}</code>`,
              receipt.commit && html`<code title=${receipt.commit}>${receipt.commit.slice(0, 12)}</code>`,
              moment(receipt.time),
            ]}
          />
          <div class="row">
            ${
              receipt.commit &&
              html`<button
                disabled=${found.busy}
                aria-busy=${found.busy}
                onClick=${() => (asks ? found.retry() : setAsks(true))}
              >
                ${t('Ask the remote')}
              </button>`
            }
            <button onClick=${() => save('receipt.md', markdown)}>Markdown</button>
            <button onClick=${() => save('receipt.json', JSON.stringify(receipt, null, 2))}>JSON</button>
          </div>
        </div>
        <${Tally} receipt=${receipt} />
        ${Object.keys(groups()).map((name) => html`<${Group} name=${name} lines=${receipt[name]} words=${words} />`)}
        <p class="muted small">
          ${t('Studio runs no command. To add one to a receipt, run')} <code>kenning receipt --run "…"</code>
        </p>`}
  <//>`
}

function Tally({ receipt }) {
  const failed = receipt.verified.filter((line) => line.failed).length
  const tones = {
    verified: failed || !receipt.verified.length ? '' : 'good',
    local: receipt.local.length ? 'warn' : '',
  }
  return html`<div class="row">
    ${failed > 0 && html`<${Badge} tone="bad">${t('failed')} ${failed}<//>`}
    ${Object.entries(groups()).map(([name, [title]]) => html`<${Badge} tone=${tones[name]}>${title} ${receipt[name].length}<//>`)}
  </div>`
}

function Group({ name, lines, words }) {
  const [[title, about], [all, showAll]] = [groups()[name], useState(false)]
  const aside = html`<span class="muted small">${lines.length ? about : t('Nothing.')}</span>`
  return html`<${Card} title=${title} aside=${aside}>
    ${
      lines.length > 0 &&
      html`<ul class="list receipt">
        ${(all ? lines : lines.slice(0, SHOWN)).map((line) => html`<${Line} ...${line} words=${words[line.kind]} />`)}
      </ul>`
    }
    ${!all && lines.length > SHOWN && html`<button class="link small" onClick=${() => showAll(true)}>${t('Show all')} (${lines.length})</button>`}
  <//>`
}

/** The server's wording is the key to the Chinese. */
function Line({ group, failed, facts, words: [label, evidence] }) {
  const fact = (name) => {
    if (typeof facts[name] === 'number') return number(facts[name])
    if (name === 'reason') return t(facts.reason)
    return PROSE.includes(name) ? facts[name] : html`<code>${facts[name]}</code>`
  }
  const filled = (english) =>
    t(english)
      .split(/\{(\w+)\}/)
      .map((part, at) => (at % 2 ? fact(part) : part))
  const isStale = evidence && facts.stale
  return html`<li class="${group} ${failed ? 'failed' : isStale ? 'stale' : ''}">
    <div class="row nowrap">
      <span class="grow">${facts.uri ? html`<${Address} uri=${facts.uri}>${filled(label)}<//>` : filled(label)}</span>
      ${isStale && html`<${Badge} tone="warn">${t('out of date')}<//>`}
      ${failed && html`<${Badge} tone="bad">${t('failed')}<//>`}
      ${!evidence && html`<span class="slot" role="img" aria-label=${t('no evidence')} />`}
    </div>
    ${
      evidence &&
      html`<${Facts}
        of=${[
          filled(evidence),
          isStale && t('files have changed since'),
          'size' in facts && t('{n} byte|{n} bytes', { n: facts.size }),
          facts.width && `${facts.width} × ${facts.height}`,
          facts.sha256 &&
            html`<span class="address" title=${facts.sha256}>SHA-256 ${facts.sha256.slice(0, 16)}…</span>`,
        ]}
      />`
    }
  </li>`
}
