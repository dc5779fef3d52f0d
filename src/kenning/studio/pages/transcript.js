// A session's messages, each with what memory added at that step.

import { useCall } from '../api.js'
import { Address, Failure, Pager, Prose } from '../parts/ui.js'
import { amend, href } from '../state.js'
import { html, useEffect, useRef, useState } from '../view.js'
import { moment, t } from '../words.js'
import { Grade } from './recall.js'

/** @param {{session: any, message: number | null}} props `message` is scrolled to */
export function Transcript({ session: { id, messages, offset, page, total }, message }) {
  const go = (offset) => (amend({ offset, message: '' }), scrollTo(0, 0))
  const pager = html`<${Pager} offset=${offset} size=${page} total=${total} go=${go} />`
  return html`${pager}
    <ol class="transcript" aria-label=${t('Transcript')}>
      ${messages.map((one) => html`<${Message} key=${one.id} brief=${one} session=${id} sought=${one.id === message} />`)}
    </ol>
    ${pager}`
}

function Message({ brief, session, sought }) {
  const [[wanted, want], item] = [useState(false), useRef()]
  const whole = useCall(wanted && 'sessions/message', { id: brief.id })
  const one = whole.data ?? brief
  useEffect(() => void (sought && item.current.scrollIntoView({ block: 'center' })), [sought])
  const tool = (call) =>
    html`<details class="tool ${call.failed ? 'failed' : ''}" onToggle=${() => want(true)}>
      <summary>${call.line}</summary>
      <div class="code">${call.input}</div>
      <div class="code">${call.output}</div>
    </details>`
  const speaks = Boolean(one.text || one.html)
  return html`<li
    ref=${item}
    class="${one.role === 'user' ? 'user' : ''} ${sought ? 'sought' : ''} ${speaks ? '' : 'silent'}"
  >
    ${
      speaks &&
      html`<div class="facts"><b>${t(one.role)}</b><span>${moment(one.time)}</span></div>
        <${Prose} of=${one} />`
    }
    ${one.cut && html`<button class="link" onClick=${() => want(true)}>${t('Show all')}</button>`}
    ${one.tools.map(tool)}
    <${Failure} error=${whole.error} retry=${whole.retry} />
    ${brief.given.map((step) => html`<${Given} step=${step} session=${session} />`)}
  </li>`
}

function Given({ step, session }) {
  const names = {
    policy: t('how to use memory'),
    profile: t('standing memories'),
    skills: t('the list of skills'),
    recall: t('recall'),
    files: t('notes on files'),
  }
  const [parts, tokens] = [Object.keys(step.tokens), Object.values(step.tokens).reduce((sum, n) => sum + n, 0)]
  const what = parts.map((part) => names[part] ?? part).join(t(', '))
  const entry = (one) =>
    html`<li>
      <div class="said">${one.text}</div>
      <div class="facts"><${Grade} of=${one} /><span>${one.date}</span><${Address} uri=${one.uri} /></div>
    </li>`
  return html`<details class="given ${tokens ? '' : 'nothing'}">
    <summary>${tokens ? t('Given {what} · {n} tokens', { what, n: tokens }) : t('Given nothing')}</summary>
    ${step.blocks.map(
      (block) =>
        html`<h3>${names[block.part]}</h3>
          <ul class="list">
            ${block.entries.map(entry)}
          </ul>
          ${!block.exact && html`<p class="muted small">${t('Some of this has been changed or forgotten since.')}</p>`}`,
    )}
    ${step.ranked && html`<a href=${href('recall', '', { session, step: step.id })}>${t('Why?')}</a>`}
  </details>`
}
