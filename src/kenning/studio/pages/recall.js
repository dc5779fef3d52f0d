// The recall inspector: what a prompt was given or would be, and why.

import { useCall } from '../api.js'
import { Address, Badge, Card, Choice, Empty, Facts, Heading, Loaded, Meter, SearchBox } from '../parts/ui.js'
import { amend, href, scope } from '../state.js'
import { html } from '../view.js'
import { moment, percent, t } from '../words.js'

const GROUPS = {
  memory: 'Memories',
  user: 'Passages',
  assistant: 'Passages',
  tool: 'Passages',
  document: 'Documents',
  skill: 'Skills',
}

/** @param {{of: {grade: string | null}}} props */
export const Grade = ({ of }) => of.grade && html`<span class="grade ${of.grade}"><i /><i /><i />${t(of.grade)}</span>`

/** @param {{query: Record<string, string>}} props */
export function Recall({ query: { q = '', session, step, mode = '' } }) {
  const past = useCall(Boolean(step) && 'given/inspect', { session, id: Number(step) })
  const typed = useCall(
    !step && Boolean(q.trim()) && 'inspect',
    { query: q, searching: Boolean(mode), ...scope() },
    { delay: 120 },
  )
  const told = (found) =>
    html` ${
        step &&
        html`<${Card}
          title=${t('The prompt')}
          aside=${found.query && html`<a href=${href('recall', '', { q: found.query.slice(0, 2000) })}>${t('Try it now')}</a>`}
        >
          <div class="said clamp long">${found.query ?? t('It is no longer stored.')}</div>
          <${Facts}
            of=${[moment(found.time), html`<a href=${href('sessions', session, { message: found.message })}>${t('Open the session')}</a>`]}
          />
        <//>`
      }
      <${Gate} ...${found.why} gate=${mode && !step ? found.why.search_gate : found.why.auto_gate} />
      <div class="columns uneven"><${Hits} hits=${found.why.hits} /><${Block} ...${found} /></div>`
  return html`<div class="page wide">
    <${Heading}
      title=${t('Recall inspector')}
      about=${t('See what a prompt is given, and why. Trying one changes nothing.')}
      >${!step && html`<${Choice} label=${t('Mode')} value=${mode} options=${{ '': t('As automatic recall'), search: t('As the search tool') }} onChange=${(mode) => amend({ mode })} />`}<//
    >
    <${SearchBox} large value=${q} label=${t('Type a prompt')} onInput=${(q) => amend({ q, session: '', step: '' })} />
    ${step || q.trim() ? html`<${Loaded} of=${step ? past : typed}>${told}<//>` : html`<${Recent} />`}
  </div>`
}

function Recent() {
  const row = (one) =>
    html`<li>
      <a href=${href('recall', '', { session: one.session, step: one.id })}>
        <span class="clamp">${one.prompt}</span>
        <${Facts} of=${[moment(one.time), one.tokens ? t('{n} tokens', { n: one.tokens }) : t('Given nothing')]} />
      </a>
    </li>`
  return html`<${Card} title=${t('Recent prompts')}>
    <${Loaded} of=${useCall('given/recent', scope())}>
      ${(all) =>
        all.length
          ? html`<ul class="list">
              ${all.map(row)}
            </ul>`
          : html`<${Empty}>${t('No agent has asked yet.')}<//>`}
    <//>
  <//>`
}

function Gate({ need, gate, method, reasons }) {
  const passes = need >= gate
  return html`<${Card}
    title=${t('The gate')}
    aside=${html`<${Badge} tone=${passes ? 'good' : 'warn'}>${passes ? t('passed') : t('closed')}<//>`}
  >
    <p>
      ${t('The chance that this needs memory is {need}. The gate opens at {gate}.', { need: percent(need), gate: percent(gate) })}
    </p>
    <${Meter} label=${t('The gate')} value=${need} max=${1} />
    <div class="row apart"><${Reasons} of=${reasons} /><span class="muted small">${t(method)}</span></div>
  <//>`
}

const Reasons = ({ of }) =>
  html`<ul class="reasons" aria-label=${t('Reasons')}>
    ${Object.entries(of).map(
      ([name, effect]) =>
        html`<li>
          ${name
            .split(', ')
            .map((part) => t(part))
            .join(t(', '))}
          <b class=${effect > 0 ? 'for' : 'against'}>${effect > 0 ? '+' : '−'}${Math.abs(effect).toFixed(1)}</b>
        </li>`,
    )}
  </ul>`

function Hits({ hits }) {
  const hit = (one) =>
    html`<li class=${one.outcome === 'given' ? '' : 'dropped'}>
      <div class="row apart">
        <${Badge} tone=${one.outcome === 'given' ? 'good' : ''}>${t(one.outcome)}<//>
        <div class="facts">
          <${Grade} of=${one} /><span title=${t('Its share of the ranking')}>${percent(one.share)}</span>
        </div>
      </div>
      <p>${one.text}</p>
      <${Reasons} of=${one.reasons} />
      <${Facts} of=${[t(one.kind), one.date, html`<${Address} uri=${one.uri} />`]} />
    </li>`
  const groups = [...new Set(hits.map((one) => GROUPS[one.kind]))]
  return html`<div class="stack">
    ${groups.map(
      (name) =>
        html`<${Card} title=${t(name)}
          ><ol class="list">
            ${hits.filter((one) => GROUPS[one.kind] === name).map(hit)}
          </ol><//
        >`,
    )}
    ${!hits.length && html`<${Empty}>${t('Nothing stored matches.')}<//>`}
  </div>`
}

const Block = ({ text, tokens, exact = true }) =>
  html`<${Card} title=${t('The block')} aside=${html`<span class="muted">${t('{n} tokens', { n: tokens })}</span>`}>
    ${!exact && html`<p class="muted">${t('Some of this has been changed or forgotten since.')}</p>`}
    ${text ? html`<div class="code whole">${text}</div>` : html`<p class="muted">${t('Given nothing')}</p>`}
  <//>`
