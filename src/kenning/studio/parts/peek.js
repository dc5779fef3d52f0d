// What an address names, among the turns around it.

import { useCall } from '../api.js'
import { href, update } from '../state.js'
import { html } from '../view.js'
import { hostName, moment, t } from '../words.js'
import { Forget } from './forget.js'
import { Dialog, Facts, Loaded, Prose } from './ui.js'

/** @type {(source: any) => string} The page of a passage's session, memory or document. */
export const pageOf = (source) =>
  source.session
    ? href('sessions', source.session, { message: source.message })
    : href(source.kind === 'memory' ? 'memories' : 'library', source.file)

/** @param {{uri: string}} props */
export function Peek({ uri }) {
  const opened = useCall('open', { uri })
  const close = () => update({ peek: '' })
  return html`<${Dialog} title=${uri} close=${close}>
    <${Loaded} of=${opened}>
      ${(found) =>
        html`<${Context} found=${found} />
          <div class="row"><${Forget} what=${{ uri }} then=${close} /></div>`}
    <//>
  <//>`
}

/** @param {{found: any, quote?: string}} props `quote` is marked */
export function Context({ found, quote }) {
  const line = (one) => {
    const at = one.core && quote ? one.text.indexOf(quote) : -1
    const text =
      at < 0 ? one.text : [one.text.slice(0, at), html`<mark>${quote}</mark>`, one.text.slice(at + quote.length)]
    return html`<li class=${one.core ? 'core' : ''}>
      <b>${t(one.kind)}</b>
      <div class="said">${text}</div>
    </li>`
  }
  const source = html`<a href=${pageOf(found)}>${found.title || found.label || found.file || found.session}</a>`
  return html`<div class="stack tight">
    <${Facts} of=${[source, found.session && hostName(found.host), moment(found.time)]} />
    ${
      found.passages
        ? html`<ol class="context">
            ${found.passages.map(line)}
          </ol>`
        : html`<${Prose} of=${found} />`
    }
  </div>`
}
