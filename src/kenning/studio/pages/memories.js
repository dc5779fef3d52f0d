// The list of memories, beside the one that is open.

import { call, useAction, useCall, useDraft } from '../api.js'
import { Icon } from '../parts/icons.js'
import { Badge, Card, Empty, Facts, Failure, Heading, Loaded, Pager, SearchBox } from '../parts/ui.js'
import { amend, href, project, scope, state } from '../state.js'
import { html } from '../view.js'
import { day, number, scopeName, t } from '../words.js'
import { Editor, Memory } from './memory.js'

const PAGE = 60

/** @param {{item: string, query: Record<string, string>}} props */
export function Memories({ item, query }) {
  const { q = '', kind = '' } = query
  const offset = Number(query.offset) || 0
  const listed = useCall('memories', { ...scope(), query: q, kind: kind || null, offset })
  const chip = ([name, count]) =>
    html`<button
      class="chip"
      aria-pressed=${name === kind}
      onClick=${() => amend({ kind: name === kind ? '' : name, offset: 0 })}
    >
      ${t(name)} <span class="muted">${number(count)}</span>
    </button>`
  const row = (one) =>
    html`<li key=${one.uri}>
      <a href=${href('memories', one.uri, query)} aria-current=${one.uri === item ? 'true' : undefined}>
        <span class="clamp ${one.outdated ? 'muted' : ''}">${one.text}</span>
        <${Facts}
          of=${[
            one.pinned && html`<${Badge} tone="good"><${Icon} name="pin" />${t('pinned')}<//>`,
            one.outdated && html`<${Badge} tone="warn">${t('outdated')}<//>`,
            t(one.kind),
            (one.general || !state.project) && scopeName(one),
            day(one.time),
          ]}
        />
      </a>
    </li>`
  return html`<div class="page wide">
    <${Heading} title=${t('Memories')} about=${t('What you asked to keep, and what a model distilled.')}>
      <a class="button primary" href=${href('memories', 'new', query)}>${t('New memory')}</a>
    <//>
    <div class="split ${item ? 'open' : ''}">
      <div class="stack">
        <${SearchBox} value=${q} label=${t('Filter memories')} onInput=${(q) => amend({ q, offset: 0 })} />
        <${Loaded} of=${listed}>
          ${({ items, total, kinds }) =>
            html` <div class="row" role="group" aria-label=${t('Kind')}>
                ${Object.entries({ ...(kind && { [kind]: 0 }), ...kinds }).map(chip)}
              </div>
              ${
                total
                  ? html`<ul class="list card flush" aria-label=${t('Memories')}>
                      ${items.map(row)}
                    </ul>`
                  : html`<${Empty}>${t('No memories here.')}<//>`
              }
              <${Pager} offset=${offset} size=${PAGE} total=${total} go=${(offset) => amend({ offset })} />`}
        <//>
      </div>
      <div class="stack">
        <a class="back" href=${href('memories', '', query)}>‹ ${t('Memories')}</a>
        ${item === 'new' ? html`<${New} />` : item ? html`<${Memory} key=${item} uri=${item} query=${query} />` : html`<${Empty}>${t('Choose a memory to see where it came from.')}<//>`}
      </div>
    </div>
  </div>`
}

function New() {
  const [[draft, setDraft], action] = [useDraft('new memory'), useAction()]
  const general = !project() || Boolean(draft?.general)
  const leave = (uri) => (setDraft(null), (location.hash = href('memories', uri)))
  const save = () =>
    action.run(async () => leave((await call('remember', { ...scope(), text: draft?.text ?? '', general })).uri))
  return html`<${Card} title=${t('New memory')}>
    <${Editor}
      text=${draft?.text ?? ''}
      busy=${action.busy}
      onInput=${(text) => setDraft({ ...draft, text })}
      save=${save}
      cancel=${() => leave('')}
    >
      <label class="grow">
        <input
          type="checkbox"
          checked=${general}
          disabled=${!project()}
          onChange=${(event) => setDraft({ ...draft, general: event.target.checked })}
        />
        ${t('For every project')}
      </label>
    <//>
    <${Failure} error=${action.error} />
  <//>`
}
